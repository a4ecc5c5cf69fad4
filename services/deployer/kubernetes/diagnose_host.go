package kubernetes

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func (r rollout) replica(pod *corev1.Pod) target.Replica {
	if i := slices.IndexFunc(r.replicas, func(replica target.Replica) bool { return replica.Name == pod.Name }); i >= 0 {
		return r.replicas[i]
	}
	return target.Replica{}
}

// modelsIn names, in order, a replica's models that are in the state.
func modelsIn(replica target.Replica, state multimodel.State) []string {
	if replica.Status == nil {
		return nil
	}
	results := replica.Status.Unsettled
	return slices.DeleteFunc(slices.Sorted(maps.Keys(results)), func(name string) bool { return results[name].State != state })
}

// failedModel names an attached model that keeps the pod from taking requests, if one does.
func (r rollout) failedModel(pod *corev1.Pod) (problem *fault.Error) {
	replica := r.replica(pod)
	for _, name := range modelsIn(replica, multimodel.Failed) {
		result := replica.Status.Unsettled[name]
		found := fault.Transient(cmp.Or(result.Reason, fault.LoadFailed),
			"pod %s cannot load the attached model %s: %.400s; mend the server or the model, or delete the model", pod.Name, name, result.Message)
		if r.fresh && r.othersHold(name, replica.Status.Version) {
			found.Kind = fault.KindPermanent
			return found
		}
		problem = cmp.Or(problem, found)
	}
	return problem
}

// othersHold reports whether every replica that takes requests has the model. One that is only now being attached says nothing of a revision.
func (r rollout) othersHold(name string, version int64) bool {
	return !slices.ContainsFunc(r.replicas, func(other target.Replica) bool {
		return other.Serving && (other.Status == nil || other.Status.Version != version || other.Status.Unsettled[name].State != "")
	})
}

// loadingModels says what an unready agent waits for. It is nil while that is the server, which speaks for itself.
func (r rollout) loadingModels(pod *corev1.Pod) *fault.Error {
	replica := r.replica(pod)
	switch loading := modelsIn(replica, multimodel.Loading); {
	case !cluster.ServerStatus(pod).Ready:
	case replica.Silence != "":
		return fault.Transient(fault.ProbeFailing, "pod %s waits for its attached models, and %s", pod.Name, replica.Silence)
	case len(loading) > 0:
		name := loading[0]
		if why := replica.Status.Unsettled[name].Message; why != "" {
			return fault.Transient(fault.ProbeFailing, "pod %s is still loading the attached model %s: %.400s", pod.Name, name, why)
		}
		return fault.Transient(fault.ProbeFailing, "pod %s is still loading the attached model %s", pod.Name, name)
	}
	return nil
}
