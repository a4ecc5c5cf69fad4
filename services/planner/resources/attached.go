package resources

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// followHost deletes the resource of a model that went with its host, and reports whether it is such a one.
// key is that of its generation's request: a spec that was written since is a new wish, and stands.
func (c *controller) followHost(ctx context.Context, resource *unstructured.Unstructured, key string) (dismissed bool, err error) {
	ref := refOf(resource)
	if ref.Kind != events.KindAttachedModel {
		return false, nil
	}
	err = c.Store.View(ctx, func(tx *state.Tx) error {
		owner := tx.Service(ref).Owner
		dismissed = owner != nil && owner.Dismissed && owner.Request == key && !owner.Deleting
		return nil
	})
	if err != nil || !dismissed {
		return false, err
	}
	unchanged := &metav1.Preconditions{UID: new(resource.GetUID()), ResourceVersion: new(resource.GetResourceVersion())}
	return true, c.in(ref.Kind, ref.Namespace).Delete(ctx, ref.Name, metav1.DeleteOptions{Preconditions: unchanged})
}

// wakeGuests has a host's models shown anew when its replicas have changed, which their own records do not tell of.
func (c *controller) wakeGuests(ctx context.Context, host events.Ref) error {
	if host.Kind != events.KindModelService {
		return nil
	}
	return c.Store.View(ctx, func(tx *state.Tx) error {
		ledger := tx.Ledger(host)
		if ledger == nil {
			c.replicas.Delete(host)
			return nil
		}
		names := strings.Join(ledger.Serving, " ")
		if before, _ := c.replicas.Load(host); before != names {
			for _, seat := range tx.Seats(host) {
				c.queue.Add(events.AttachedModel(host.Namespace, seat.Model))
			}
			c.replicas.Store(host, names)
		}
		return nil
	})
}

// holdings is nil unless the status is a host's.
func holdings(tx *state.Tx, ref events.Ref, m *api.MultiModel) *api.ResourceHost {
	if m == nil {
		return nil
	}
	host := &api.ResourceHost{CapacityBytes: m.CapacityBytes, UsedBytes: m.UsedBytes, FreeBytes: m.FreeBytes}
	if ledger := tx.Ledger(ref); ledger != nil {
		host.ModelCount = ledger.Seats
	}
	return host
}
