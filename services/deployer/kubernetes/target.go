// Package kubernetes runs services on a cluster, as a Deployment, a Service and an Ingress.
//
// Watches only say when to look. Every decision is made on what the API server
// answers at that moment, so no stale cache can give a false Ready or a false gone.
package kubernetes

import (
	"context"
	"sync"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// Target is the Kubernetes target.
type Target struct {
	cluster        *cluster.Cluster
	jobs           *fetchjob.Runner
	gateway        *gatewayCheck
	skipRouteCheck bool
	log            zerolog.Logger

	stopWatches context.CancelFunc
	watches     sync.WaitGroup
}

var _ target.Target = (*Target)(nil)

// New reads the cluster's credentials. It sends no request.
func New(cfg config.Config, log zerolog.Logger) (*Target, error) {
	c, err := cluster.Open(cfg.Kubernetes)
	if err != nil {
		return nil, err
	}
	return &Target{
		cluster:        c,
		jobs:           fetchjob.New(c, cfg),
		gateway:        newGatewayCheck(),
		skipRouteCheck: cfg.Kubernetes.SkipRouteCheck,
		log:            log,
		stopWatches:    func() {},
	}, nil
}

// Prepare has the API server check each of the revision's objects without storing it.
func (t *Target) Prepare(ctx context.Context, rev *revision.Revision) error {
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout)
	defer cancel()
	m, err := render(rev, revision.Order{})
	if err != nil {
		return err
	}
	live, err := t.cluster.Objects(ctx, rev.Ref)
	if err != nil {
		return err
	}
	if err := t.checkImageVolumes(ctx, m.deployment); err != nil {
		return err
	}
	for _, want := range m.objects() {
		if err := t.cluster.Client.DryRun(ctx, want, live[want.Resource]); err != nil {
			return explain(want, err)
		}
	}
	return nil
}

// Sync applies the goal's objects and reports on its pods.
// A goal that is older than what the cluster holds changes nothing, and is an error.
func (t *Target) Sync(ctx context.Context, goal target.Goal) (target.Report, error) {
	if goal.Revision == nil {
		gone, err := t.takeDown(ctx, goal.Ref, goal.Order)
		return target.Report{Ready: gone}, err
	}
	return guarded(ctx, t, goal.Ref, goal.Order, func(ctx context.Context, live cluster.Objects) (target.Report, error) {
		return t.sync(ctx, goal, live)
	})
}

// Remove deletes the service's objects, and the Jobs that no worker was there to cancel. It is gone once they and their pods are.
func (t *Target) Remove(ctx context.Context, ref events.Ref, order revision.Order) (bool, error) {
	if gone, err := t.takeDown(ctx, ref, order); !gone {
		return false, err
	}
	if err := t.jobs.Cancel(ctx, ref, 0); err != nil {
		return false, err
	}
	pods, err := t.cluster.PodsIn(ref.Namespace).List(ctx, job.Of(ref, 0))
	if err != nil {
		return false, cluster.Unavailable(err)
	}
	return len(pods) == 0, nil
}

// takeDown deletes what serves. It leaves Jobs alone, since a newer revision may be seeding.
func (t *Target) takeDown(ctx context.Context, ref events.Ref, order revision.Order) (bool, error) {
	t.gateway.forget(ref)
	return guarded(ctx, t, ref, order, func(ctx context.Context, live cluster.Objects) (bool, error) {
		if owned := live.Owned(ref); len(owned) > 0 {
			return false, t.delete(ctx, owned...)
		}
		pods, err := t.cluster.Pods(ctx, ref)
		return err == nil && len(pods) == 0, err
	})
}

// Release leaves the service running.
func (t *Target) Release(ref events.Ref) { t.gateway.forget(ref) }

// Close stops watching, and leaves every service running.
func (t *Target) Close() {
	t.stopWatches()
	t.watches.Wait()
}
