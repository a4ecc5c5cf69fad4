package cli

import (
	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/pkg/events"
)

func (a *app) applyCommand() *cobra.Command {
	var args []string
	var wait waiting
	var watch bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Deploy documents, wait, and print each service's URL",
		Long: `Deploy documents, wait for the outcome, and print each service's URL.

Local paths are relative to the document's file, and only what the server lacks
is uploaded. All documents are checked before any is sent; then they run at the
same time, a host being sent before its attached models.
Ctrl-C and --timeout end the wait, not the work.`,
		Example: `  slipway apply -f service.yaml

  # Every document in a directory, with one status a line
  slipway apply -f services/ -n team-a -o json

  # Apply on every save, and stream the server's log
  slipway apply -f service.yaml --watch`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return a.watch(cmd.Context(), args, wait)
			}
			s, docs, err := a.load(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer s.close()
			_, err = s.runAll(cmd.Context(), wait, creations(docs))
			return err
		},
	}
	fileFlag(cmd, &args)
	wait.register(cmd)
	cmd.Flags().BoolVar(&watch, "watch", false, "apply again on every change to the documents or their local paths, and stream the server's log")
	return cmd
}

func creations(docs []documents.Packed) []request {
	requests := make([]request, len(docs))
	for i, doc := range docs {
		requests[i] = request{named: named{ref: doc.Ref()}, event: events.RequestCreated, host: doc.Host(), data: doc.Body(), uploads: doc.Uploads}
		if doc.File.Path != "" {
			requests[i].file = doc.File.Name
		}
	}
	return requests
}
