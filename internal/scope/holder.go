package scope

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// annotationInForce holds the lease's own UID once it has stood for a whole duration. By then a cluster-wide
// installation has seen it, or has stopped for want of seeing. It spares a process that starts later the wait.
const annotationInForce = "slipway.dev/in-force"

// holder keeps the lease of one listed namespace. Each process of the installation renews it for itself.
type holder struct {
	*Scope
	namespace string
	// uid is that of the lease last seen, and since when it was first seen.
	uid   types.UID
	since time.Time
	rival sighting
}

func (h *holder) step(ctx context.Context) pause {
	sent := time.Now()
	trying, cancel := context.WithTimeout(ctx, h.trust()/2)
	defer cancel()
	var live *lease
	err := retry.OnError(retry.DefaultBackoff, raced, func() (err error) {
		live, err = h.renew(trying)
		return err
	})
	if ctx.Err() != nil {
		return until(sent)
	}
	h.update(func() {
		switch {
		case err != nil:
			h.deny(h.namespace, h.explain(err))
		case holderOf(live) != h.installation:
			h.deny(h.namespace, errors.New(heldBy(live)+"; work there goes on once that lapses"))
		case !inForce(live):
			h.deny(h.namespace, fmt.Errorf("the Lease %s/%s is new; work there begins within %s (scope.leaseDuration), when any other installation has stopped",
				h.namespace, LeaseName, h.duration))
		default:
			h.extend(h.namespace, sent)
		}
	})
	return until(sent.Add(h.every()))
}

// renew returns the lease as it has written it, or as another installation holds it.
func (h *holder) renew(ctx context.Context) (*lease, error) {
	l, err := h.leases.get(ctx, h.namespace)
	if err != nil {
		return nil, err
	}
	if l == nil {
		l = &lease{
			TypeMeta:   metav1.TypeMeta{APIVersion: "coordination.k8s.io/v1", Kind: "Lease"},
			ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: LeaseName},
		}
	}
	h.note(l)
	now := metav1.NowMicro()
	if holderOf(l) != h.installation {
		if l.UID != "" && !h.rival.see(l, h.duration, h.log) {
			return l, nil
		}
		l.Spec.HolderIdentity, l.Spec.AcquireTime = &h.installation, &now
	}
	l.Spec.RenewTime, l.Spec.LeaseDurationSeconds = &now, new(int32(h.duration/time.Second))
	if l.UID != "" && time.Since(h.since) >= h.duration {
		metav1.SetMetaDataAnnotation(&l.ObjectMeta, annotationInForce, string(l.UID))
	}
	if l, err = h.leases.put(ctx, l); err == nil {
		h.note(l)
	}
	return l, err
}

// note stops work at once if the lease is not the one that it rested on, since others may be at work already.
func (h *holder) note(l *lease) {
	if l.UID != h.uid {
		h.uid, h.since, h.rival = l.UID, time.Now(), sighting{}
	}
	if holderOf(l) != h.installation || !inForce(l) {
		h.update(func() {
			leave := h.leave[h.namespace]
			if time.Now().Before(leave.until) {
				h.deny(h.namespace, fmt.Errorf("the Lease %s/%s was deleted or taken; work there goes on once it is held again", h.namespace, LeaseName))
			}
			leave.until = time.Time{}
		})
	}
}

func (h *holder) explain(err error) error {
	advice := "work there goes on once it can"
	switch {
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		advice = "see that the namespace exists, and give Slipway the permissions in docs/scope.md"
	case apierrors.IsNotFound(err):
		advice = "create it with: kubectl create namespace " + h.namespace
	}
	return fmt.Errorf("the Lease %s/%s cannot be renewed: %w; %s", h.namespace, LeaseName, err, advice)
}

func inForce(l *lease) bool { return l.UID != "" && l.Annotations[annotationInForce] == string(l.UID) }

// raced reports whether another process wrote between a read and a write.
func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
