package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/pkg/events"
)

func (a *app) uploadCommand() *cobra.Command {
	var args []string
	cmd := &cobra.Command{
		Use:   "upload -f FILE",
		Short: "Upload local paths, and print documents that kubectl, HTTP and NATS take too",
		Long: `Upload the local paths that documents name, and print the documents with
upload:// URIs in their place: as YAML, or with -o json one a line. It deploys nothing.`,
		Example: `  slipway upload -f service.yaml > portable.yaml
  slipway upload -f service.yaml -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, docs, err := a.load(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer s.close()
			worst, separator := exitDone, ""
			for _, doc := range docs {
				if err := s.upload(cmd.Context(), doc, separator); err != nil {
					worst = max(worst, s.report(doc.Ref(), err))
					continue
				}
				separator = "---\n"
			}
			return exitWith(worst)
		},
	}
	fileFlag(cmd, &args)
	return cmd
}

func (s *session) upload(ctx context.Context, doc documents.Packed, separator string) error {
	if err := s.sendFiles(ctx, doc.Ref(), doc.Uploads); err != nil {
		return err
	}
	text, err := yaml.Marshal(doc.Body())
	if err != nil {
		return err
	}
	return s.result(doc.Body(), separator+strings.TrimSuffix(string(text), "\n"))
}

// sendFiles sends what the server lacks of a service's local paths.
func (s *session) sendFiles(ctx context.Context, ref events.Ref, uploads []documents.Upload) error {
	for _, u := range uploads {
		// Services that share files send them once.
		_, err, _ := s.sending.Do(ref.Namespace+"/"+u.URI(), func() (any, error) { return nil, s.send(ctx, ref, u) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) send(ctx context.Context, ref events.Ref, u documents.Upload) error {
	if err := s.uploadSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.uploadSlots.Release(1)

	what := "context"
	if u.Model != "" {
		what = "model " + u.Model
	}
	listing := u.Bundle.Listing
	task := s.board.Task(s.label(ref, "upload"))
	task.State(what)
	err := s.client.Persist(ctx, func(func()) error {
		_, err := u.Bundle.Send(ctx, s.client.Uploads(ref.Namespace), task.Bytes)
		return err
	})
	if err != nil {
		task.Drop()
		return fmt.Errorf("upload the %s: %w", what, err)
	}
	task.End(fmt.Sprintf("done: %s, %s, %s", what, display.Count(len(listing.Files), "file"), display.Bytes(listing.Bytes())))
	return nil
}
