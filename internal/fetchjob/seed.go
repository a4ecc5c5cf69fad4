package fetchjob

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// maxExpansions bounds how often one call grows a claim whose file system does not follow.
const maxExpansions = 3

// Seed puts the pinned files into the namespace's store claim, which it makes or expands.
// known.Digest is what known.From is known to give, if anything, and never the document's word. While gc runs there, the error says to wait.
func (r *Runner) Seed(ctx context.Context, rev *revision.Revision, m spec.Model, known revision.Model, out Output) (api.Fetched, error) {
	from := known.From
	args := slices.Concat([]string{from.URI, "--store", storeDir}, fetchpod.Listing(rev.Defaults, from), fetchpod.Checks(m, known))
	if known.Digest != "" {
		args = append(args, "--known", known.Digest)
	}
	// A seeder that died could not cancel the Jobs of the revision that this one superseded.
	if err := r.jobs.RemoveAll(ctx, rev.Ref.Namespace, roleSeed.Before(rev)); err != nil {
		return api.Fetched{}, err
	}
	need := from.Bytes
	for expansions := 0; ; expansions++ {
		claim, err := r.claimFor(ctx, rev, need, out)
		if err != nil {
			return api.Fetched{}, err
		}
		last, err := r.seed(ctx, rev, m, claim, args, out)
		switch failure := last.Failure; {
		case failure != nil && failure.Reason == fault.NoSpace && failure.ShortBytes > 0:
			if need = sizeOf(claim) + failure.ShortBytes; expansions == maxExpansions {
				return api.Fetched{}, tooSmall(claim, need, "expanding it has not made room")
			}
		case err != nil:
			return api.Fetched{}, err
		case last.Fetched == nil:
			return api.Fetched{}, wrongResult(roleSeed)
		default:
			return *last.Fetched, nil
		}
	}
}

func (r *Runner) seed(ctx context.Context, rev *revision.Revision, m spec.Model, claim *corev1.PersistentVolumeClaim, args []string, out Output) (api.JobLine, error) {
	pod, err := r.fetchPod(rev, m, args)
	if err != nil {
		return api.JobLine{}, err
	}
	if slices.Contains(args, "--known") {
		// A rollback to a stored tree must not hang on a Secret that has since been deleted.
		for _, volume := range pod.Spec.Volumes {
			if volume.Secret != nil {
				volume.Secret.Optional = new(true)
			}
		}
	}
	mountStore(&pod.Spec, claim.Name)
	// By the claim's UID, a success on a claim that was since made anew is not adopted.
	want, err := job.For(rev, roleSeed, pod, m.Name, string(claim.UID))
	if err != nil {
		return api.JobLine{}, err
	}
	// This first look only spares a Job; the one that counts comes after it is made.
	if err := r.noCollection(ctx, want.Namespace); err != nil {
		return api.JobLine{}, err
	}
	want.Spec.Suspend = new(true)
	live, err := r.ensure(ctx, want, out)
	if err != nil {
		return api.JobLine{}, err
	}
	if err := r.noCollection(ctx, live.Namespace); err != nil {
		if job.Suspended(live) {
			_ = r.jobs.Remove(ctx, live) // If this fails, gc removes it or the next attempt adopts it.
		}
		return api.JobLine{}, err
	}
	return r.follow(ctx, live, out)
}
