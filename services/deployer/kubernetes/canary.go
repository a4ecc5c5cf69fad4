package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	// annotationShare says, on the Deployments of a canary and its splitter, what percentage they have been sent since when.
	annotationShare = "slipway.dev/share"
	// shareDelay is how long gateways get to put a share in force.
	shareDelay = 3 * time.Second
	// endpointSeconds lets a canary's Service learn of a ready pod before any request is sent there.
	endpointSeconds = 2
)

func canaryName(part *revision.Revision) string   { return furtherName(part, string(podset.Canary)) }
func splitterName(part *revision.Revision) string { return furtherName(part, string(podset.Splitter)) }

// stableName is the Service by which the splitter reaches the stable pods.
func stableName(part *revision.Revision) string { return furtherName(part, "stable") }

// share is how traffic is to be divided now.
type share struct {
	percent int
	// split means by the splitter, not by the route.
	split bool
}

// hasCanary is false of a component that the revision leaves as it was.
func (p *pass) hasCanary() bool {
	return p.goal.Canary > 0 && p.serving != nil && p.goal.RollingOut() && (p.component() == "" || p.serving.template() != p.want.template())
}

// held reports whether the part stays as the serving revision has it, but for its canary.
func (p *pass) held() bool { return p.serving != nil && p.goal.RollingOut() && p.goal.Held() }

// syncCanary applies a canary and its splitter while they are needed, adds them to the stable pods' report, and says what they can take.
func (p *pass) syncCanary(ctx context.Context, stable rollout, report *target.Report) (share, error) {
	if !p.hasCanary() {
		return share{}, nil
	}
	if p.serving.spec.Grouped() {
		return share{}, fault.Permanent(fault.Unsupported, "a canary cannot run beside groups; leave out rollout.canary to change spec.nodes")
	}
	if p.want.spec.Protocol != p.serving.spec.Protocol {
		return share{}, fault.Permanent(fault.Unsupported, "a canary must speak the serving revision's protocol; leave out rollout.canary to change spec.protocol")
	}
	live, err := p.own(ctx, cluster.Deployments, canaryName(p.want.rev))
	if err != nil {
		return share{}, err
	}
	has, _ := shareOf(live)
	if p.goal.Promoted && (has == 0 || report.Ready) {
		return share{}, nil
	}

	deployment := p.want.deployment(canaryName(p.want.rev), podset.Canary, p.want.pod)
	deployment.Spec.Replicas = new(canaryReplicas(*stable.deployment.Spec.Replicas, p.goal.Canary))
	deployment.Spec.MinReadySeconds = endpointSeconds
	canary, err := p.roll(ctx, deployment, podset.Canary)
	if err != nil {
		return share{}, err
	}
	if _, err := p.put(ctx, p.serving.service(p.serving.meta(canaryName(p.want.rev)), podset.Canary)); err != nil {
		return share{}, err
	}
	own := p.assess(ctx, canary)
	if p.held() {
		report.Available, report.Wanted = report.Available+own.Available, report.Wanted+own.Wanted
		// A serving revision that is broken must not keep its mended one from being tried.
		if report.Problem != nil && report.Problem.Reason != fault.ProbeFailing && own.Ready {
			report.Ready = true
		}
		include(report, own)
	}
	if own.Wanted == 0 {
		return share{}, nil
	}

	// A share is given only to a canary that is all there, and kept for as long as any of it answers.
	s := share{split: p.serving.rev.Route == nil || !route.Weighs(*p.serving.rev.Route) || !p.serving.rev.IsFront()}
	if own.Ready {
		s.percent = p.goal.Canary
	} else if canary.answers() {
		s.percent = has
	}
	if s.split {
		err = p.syncSplitter(ctx, &s, has, report)
	}
	return s, err
}

func canaryReplicas(stable int32, percent int) int32 {
	return int32((int64(stable)*int64(percent) + 99) / 100)
}

// include makes a report depend on a further Deployment, whose problem comes first.
func include(report *target.Report, other target.Report) {
	report.Ready, report.Recheck = report.Ready && other.Ready, target.Sooner(report.Recheck, other.Recheck)
	if other.Problem != nil {
		report.Problem, report.Log = other.Problem, other.Log
	}
}

// settleCanary follows the writes that move traffic. It holds Ready back until gateways
// have had time to learn of them, and then takes down what is no longer needed.
func (p *pass) settleCanary(ctx context.Context, s share, report *target.Report) error {
	ages := map[objectKey]time.Duration{}
	splitter, canary := p.key(cluster.Deployments, splitterName(p.want.rev)), p.key(cluster.Deployments, canaryName(p.want.rev))
	for _, key := range []objectKey{canary, splitter} {
		if object := p.live[key]; object != nil && kube.Belongs(object, p.ref) {
			age, err := p.noteShare(ctx, object, s.percent)
			if err != nil {
				return err
			}
			if s.percent > 0 && age < shareDelay {
				waitFor(report, shareDelay-age)
			}
			ages[key] = age
		}
	}
	// The splitter goes first: callers that are connected to it reach the canary until it has drained.
	for _, key := range []objectKey{splitter, canary} {
		if p.wanted[key] {
			continue
		}
		if age, exists := ages[key]; exists && age < drain {
			waitFor(report, drain-age)
			return nil
		} else if exists {
			if err := p.delete(ctx, metav1.DeletePropagationBackground, p.live[key]); err != nil {
				return err
			}
		}
		if left := p.splitterDrain(); key == splitter && left > 0 {
			waitFor(report, left)
			return nil
		}
	}
	if slices.ContainsFunc(p.pods, func(pod *corev1.Pod) bool {
		return podset.PartOf(pod) != podset.Stable && (!cluster.Ended(pod) || pod.DeletionTimestamp != nil)
	}) {
		// Answers that have begun may still pass through the further Services.
		report.Ready = report.Ready && report.Wanted > 0
		return nil
	}
	return p.pruneOwn(ctx, cluster.Services)
}

// noteShare records the percentage on a Deployment, and returns for how long traffic has been left as it is.
func (p *pass) noteShare(ctx context.Context, object *kube.Object, percent int) (time.Duration, error) {
	moved := false
	for key := range p.written {
		moved = moved || key.resource == cluster.Services || ofRoute(key.resource)
	}
	// A time that lies ahead is another deployer's clock, and would hold this one up.
	if has, since := shareOf(object); !moved && has == percent && !since.IsZero() && !since.After(p.now) {
		return p.now.Sub(since), nil
	}
	noted, err := p.t.cluster.Client.Annotate(ctx, object, annotationShare, fmt.Sprintf("%d%% since %s", percent, time.Now().UTC().Format(time.RFC3339Nano)))
	if err != nil {
		return 0, explain(object, err)
	}
	p.live[keyOf(object)] = noted
	return 0, nil
}

// shareOf reads what noteShare wrote. What is missing or spoilt reads as zero.
func shareOf(object *kube.Object) (percent int, since time.Time) {
	if object == nil {
		return 0, since
	}
	var at string
	if _, err := fmt.Sscanf(object.GetAnnotations()[annotationShare], "%d%% since %s", &percent, &at); err != nil || percent < 0 || percent > 100 {
		return 0, since
	}
	since, _ = time.Parse(time.RFC3339Nano, at)
	return percent, since
}
