package housekeeping

import (
	"context"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// A listing is named by its digest, or in an exported document by its tag.
var mention = regexp.MustCompile(`(?:sha256:|listing-)([0-9a-f]{64})`)

// names is a set of digests. It is filled from whole texts and not from fields, so that no new field can be forgotten.
type names map[string]bool

func (n names) read(text []byte) {
	for _, match := range mention.FindAllSubmatch(text, -1) {
		n["sha256:"+string(match[1])] = true
	}
}

// namedInRecord covers revisions, their logs, outside results, layers and the requests that await planning.
func (s *shelf) namedInRecord(ctx context.Context) (names, error) {
	named := names{}
	return named, s.Store.EachText(ctx, s.namespace, named.read, func(task *state.Task) {
		if e, err := bus.Decode(nil, task.Signal.Event); err == nil {
			named.read(e.Data())
		}
	})
}

// namedInCluster covers custom resources that have no revision, and pods that the record does not know, as after a restore.
func (s *shelf) namedInCluster(ctx context.Context) (names, error) {
	named := names{}
	if s.cluster == nil {
		return named, nil
	}
	err := s.readObjects(ctx, cluster.Pods, kube.ManagedSelector, named)
	for _, kind := range spec.Kinds() {
		if err == nil && s.Config.CustomResources.Enabled {
			err = s.readObjects(ctx, cluster.ResourceOf(kind), "", named)
		}
	}
	return named, err
}

func (s *shelf) readObjects(ctx context.Context, resource schema.GroupVersionResource, selector string, into names) error {
	for options := (metav1.ListOptions{LabelSelector: selector, Limit: 250}); ; {
		call, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
		page, err := s.cluster.Client.Dynamic.Resource(resource).Namespace(s.namespace).List(call, options)
		cancel()
		if apierrors.IsNotFound(err) {
			return nil // with no definition there is no resource
		} else if err != nil {
			return cluster.Unavailable(err)
		}
		text, err := page.MarshalJSON()
		if err != nil {
			return err
		}
		into.read(text)
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return nil
		}
	}
}
