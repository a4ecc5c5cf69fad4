package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/agent"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	// loadWait lets a small model load within the Sync that brings it.
	loadWait       = 200 * time.Millisecond
	replicaTimeout = 2 * time.Second
)

// askReplicas brings the roster to each replica that lacks it, and notes how they stand.
// The pods were listed after the roster was posted, so any that is not among them starts from it.
func (p *pass) askReplicas(ctx context.Context, posted posting) {
	pods := slices.DeleteFunc(slices.Clone(p.pods), func(pod *corev1.Pod) bool {
		return controlPort(pod) == 0 || pod.Spec.NodeName == "" || cluster.Ended(pod) || pod.DeletionTimestamp != nil && drainLeft(pod, p.now) <= 0
	})
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	roster := p.goal.Roster.Of(p.component())
	signed := sync.OnceValue(func() []byte { return agent.Sign(roster.Key, roster.Roster) })
	p.replicas = make([]target.Replica, len(pods))
	var group sync.WaitGroup
	for i, pod := range pods {
		group.Go(func() {
			r := &p.replicas[i]
			r.Name, r.Component, r.Serving = pod.Name, p.component(), podReady(pod)
			// None can have a roster that has only now been posted.
			if posted.found >= roster.Version || posted.refusal != nil {
				r.Status, r.Silence = p.t.askAgent(ctx, pod, nil)
				if r.Status == nil || r.Status.Version >= roster.Version || posted.found > roster.Version {
					return
				}
			}
			if posted.refusal != nil {
				r.Status, r.Silence = nil, posted.refusal.Error()
				return
			}
			r.Status, r.Silence = p.t.askAgent(ctx, pod, signed())
		})
	}
	group.Wait()
}

// reportReplicas adds what askReplicas found.
func (p *pass) reportReplicas(posted posting, report *target.Report) {
	highest := posted.found
	for _, r := range p.replicas {
		if r.Status != nil {
			highest = max(highest, r.Status.Version)
		}
	}
	if report.Replicas = p.replicas; highest > p.goal.Roster.Version {
		report.RosterAhead = highest
	}
	for _, pod := range p.pods {
		if pod.DeletionTimestamp != nil {
			report.Recheck = target.Sooner(report.Recheck, max(drainLeft(pod, p.now), 0))
		}
	}
}

// askAgent sends the signed roster, if any, and returns the agent's status or why there is none.
// That goes into the record, so it is the same text each time.
func (t *Target) askAgent(ctx context.Context, pod *corev1.Pod, roster []byte) (status *multimodel.Status, silence string) {
	if !slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == cluster.AgentContainer && s.State.Running != nil
	}) {
		return nil, "its agent is not running yet"
	}
	port := controlPort(pod)
	client, base := t.cluster.Client.PodProxy(pod.Namespace, pod.Name, port)
	answer, err := agent.Send(ctx, client, base, roster, loadWait)
	switch {
	case err == nil:
		return &answer, ""
	case errors.Is(err, agent.ErrSignature): // the API server refuses with the same code
		return nil, "the call to its agent is refused; a new key takes a minute to arrive, so if that lasts, give the deployer get and create on pods/proxy"
	}
	return nil, fmt.Sprintf("its agent does not answer; if that lasts, see that the API server may reach port %d of the pod", port)
}
