// Package buildjob is the engines that run as a Job in the service's namespace.
package buildjob

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/inpod"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	role     job.Role = "build"
	patience          = 5 * time.Minute
	// catchUp is how long one who adopts a Job after its deadline has to read how it ended.
	catchUp = 5 * time.Second
)

// Engine runs builds of one [Kind]. A call whose ctx ends leaves its Job running, for another builder to adopt.
type Engine struct {
	Kind   Kind
	Config config.Config
	Inputs *inputs.Inputs
}

// Build implements [engine.Engine].
func (e Engine) Build(ctx context.Context, b engine.Build, out engine.Output) (revision.Image, error) {
	want, err := e.plan(ctx, b)
	if err != nil {
		return revision.Image{}, err
	}
	jobs := job.Runner{
		Cluster: e.Inputs.Cluster, Installation: e.Config.Installation(), Patience: patience,
		MemorySetting: inpod.MemorySetting, InitMemorySetting: "kubernetes.fetch.limits.memory",
		StorageSetting: "build.job.resources.limits.ephemeral-storage",
		Remedies:       cluster.Remedies{Resources: "build.job.resources", Placement: "build.job"},
		SecurityAdvice: fmt.Sprintf("the engine %s needs the Pod Security level %s, so label the namespace pod-security.kubernetes.io/enforce=%[2]s, "+
			"or set build.engine to one that needs less: kaniko needs baseline, and %s runs no pod", e.Kind.Name, e.Kind.level, spec.EngineDaemon),
	}
	live, made, err := jobs.Ensure(ctx, want)
	if err != nil {
		return revision.Image{}, err
	}
	if made {
		out.Log("made Job " + live.Name)
	} else {
		out.Log("adopted Job " + live.Name)
	}
	digest, err := follow(ctx, jobs, live, b.Steps.Timeout, out)
	if err != nil {
		return revision.Image{}, err
	}
	return revision.Image{Ref: b.Repository + "@" + digest}, nil
}

// plan stores what the pod will read, and returns the Job.
func (e Engine) plan(ctx context.Context, b engine.Build) (*batchv1.Job, error) {
	if err := e.admit(b); err != nil {
		return nil, err
	}
	b.Steps.Job = e.narrowed(b.Steps.Job)
	r, err := steps.Of(ctx, b)
	if err != nil {
		return nil, err
	}
	who, err := e.identity(ctx, b)
	if err != nil {
		return nil, err
	}
	plan := inpod.Plan{
		Recipe: r, Engine: e.Kind.Name, Flags: e.Kind.Flags, Context: b.Context.URI(),
		Registry: e.Config.Registry.Address, Logins: who.logins(r), CA: b.For.Defaults.CA,
	}
	for _, secret := range b.Steps.Secrets {
		plan.SecretIDs = append(plan.SecretIDs, secret.ID)
	}
	data, err := json.Marshal(plan)
	if err != nil {
		return nil, fmt.Errorf("encoding a build: %w", err)
	}
	carrier := snapshot.Tree{}.With(inpod.PlanFile, data)
	if err := carrier.Save(ctx, b.Registry.Artifacts(r.Namespace)); err != nil {
		return nil, err
	}
	return e.Kind.job(b, who, carrier.Listing.Digest())
}

// follow passes on the Job's log, and returns the digest that it ends with.
func follow(ctx context.Context, jobs job.Runner, live *batchv1.Job, timeout time.Duration, out engine.Output) (digest string, err error) {
	// The API server's times are in whole seconds.
	deadline := live.CreationTimestamp.Add(timeout + time.Second)
	timed, cancel := context.WithTimeout(ctx, max(time.Until(deadline), catchUp))
	defer cancel()

	var (
		last api.JobLine
		tail steps.Tail
	)
	say := func(text string) {
		if text = (steps.Mask{}).Clean(text); text != "" {
			tail.Add(text)
			out.Log(text)
		}
	}
	err = jobs.Follow(timed, live, job.Output{Note: say, Stalled: out.Stalled, Line: func(text string) bool {
		if last = (api.JobLine{}); json.Unmarshal([]byte(text), &last) != nil {
			say(text) // such as a panic
			return false
		}
		say(last.Note)
		if out.Progress != nil && last.Total > 0 {
			out.Progress(last.Done, last.Total)
		}
		// A pod that was stopped does not know why, and its status soon will.
		return last.Failure != nil && last.Failure.Reason != fault.WorkerLost || last.Built != ""
	}})
	if err == nil && last.Failure != nil {
		err = faultOf(last.Failure)
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err == nil && !verify.IsDigest(last.Built):
		return "", fault.Permanent(fault.BuildFailed, "Job %s ended with %.80q, which is no digest", live.Name, last.Built)
	case err == nil:
		return last.Built, nil
	// With no builder there to do it, Kubernetes ends a Job that runs too long.
	case errors.Is(err, context.DeadlineExceeded) && timed.Err() != nil, fault.Of(err).Reason == fault.WorkerLost && time.Now().After(deadline):
		_ = jobs.Remove(ctx, live) // If this fails, its own deadline ends it.
		return "", steps.Timeout(timeout, tail.String())
	}
	return "", err
}

func faultOf(report *api.FetchReport) error {
	failure := fault.Transient(cmp.Or(report.Reason, fault.BuildFailed), "%s", report.Message)
	if failure.After = report.RetryAfter; report.Permanent {
		failure.Kind = fault.KindPermanent
	}
	return failure
}

// Cancel deletes the build Jobs of the service's earlier revisions, and with includingOwn this one's too.
func Cancel(ctx context.Context, jobs job.Runner, rev *revision.Revision, includingOwn bool) error {
	next := &revision.Revision{Ref: rev.Ref, Number: rev.Number}
	if includingOwn {
		next.Number++
	}
	return jobs.RemoveAll(ctx, rev.Ref.Namespace, role.Before(next))
}
