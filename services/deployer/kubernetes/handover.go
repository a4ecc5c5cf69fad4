package kubernetes

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

// theirs reports whether another installation wrote the object last.
func (v *view) theirs(object *kube.Object) bool { return cluster.Rival(object, v.t.installation) != "" }

// rival names the other installation that runs the service, if one does, and the highest revision that it has written.
func (v *view) rival() (installation string, highest int) {
	name := cluster.ObjectName(v.ref)
	keeper := cluster.Objects{
		cluster.Deployments: v.live[v.key(cluster.Deployments, name)], cluster.Services: v.live[v.key(cluster.Services, name)],
	}.Keeper(v.ref)
	if keeper == nil {
		return "", 0
	}
	return cluster.Rival(keeper, v.t.installation), cluster.StampOf(keeper).Highest()
}

// handedOver says why a revision may not touch the service, or is nil.
// Two installations' orders cannot be compared, so only a revision that was planned over the other's work takes it.
func (v *view) handedOver(rev *revision.Revision) *fault.Error {
	rival, highest := v.rival()
	if rival == "" || rev.MayTake(rival, highest) {
		return nil
	}
	return fault.Permanent(fault.HandedOver, "the installation %.253q runs this service now, and this one leaves it alone; "+
		"apply the document here to take it over, or delete it here to forget it, which leaves it running", rival)
}

// shared reports whether another installation runs the service, or has a Job at work for it.
func (t *Target) shared(ctx context.Context, ref events.Ref) (bool, error) {
	if rival, err := t.cluster.RivalOf(ctx, ref, t.installation); rival != "" || err != nil {
		return rival != "", err
	}
	jobs, err := t.cluster.JobsIn(ref.Namespace).List(ctx, job.Of(ref, 0))
	if err != nil {
		return false, cluster.Unavailable(err)
	}
	return slices.ContainsFunc(jobs, func(j *batchv1.Job) bool { return cluster.Rival(j, t.installation) != "" }), nil
}
