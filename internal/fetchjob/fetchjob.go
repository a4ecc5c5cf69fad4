// Package fetchjob runs slipway in a team's namespace, for work that needs the team's identity or its store claim.
package fetchjob

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/job"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	rolePin     job.Role = "pin"
	roleProbe   job.Role = "probe"
	roleSeed    job.Role = "seed"
	rolePack    job.Role = "pack"
	roleCollect job.Role = "gc"
)

const (
	containerName = "slipway"
	storeDir      = "/mnt/store"
	// storeOwner is the user and group of every Job, so that each can change what another wrote.
	storeOwner = 65532
	patience   = 5 * time.Minute
)

// Runner runs the Jobs. A call whose ctx ends leaves its Job running, for another worker to adopt.
type Runner struct {
	cluster *cluster.Cluster
	jobs    job.Runner
	config  config.Config
}

// New sends no request.
func New(c *cluster.Cluster, cfg config.Config) *Runner {
	return &Runner{cluster: c, config: cfg, jobs: job.Runner{
		Cluster: c, Patience: patience, MemorySetting: "kubernetes.fetch.limits.memory", StorageSetting: "kubernetes.fetch.limits.ephemeral-storage",
		Remedies: cluster.Remedies{Resources: "kubernetes.fetch", Placement: "spec"}, Installation: cfg.Installation(),
	}}
}

// Plain handles the installation's Jobs of any kind.
func (r *Runner) Plain() job.Runner { return r.jobs }

// Pin resolves a URI as the service's ServiceAccount, and returns the digest of the listing
// that it stored. nonce is the request's key, so that a new request pins anew.
func (r *Runner) Pin(ctx context.Context, rev *revision.Revision, m spec.Model, uri, nonce string, out Output) (listingDigest string, err error) {
	args := []string{uri, "--pin", rev.Defaults.Artifacts}
	for _, glob := range m.Include {
		args = append(args, "--include", glob)
	}
	for _, glob := range m.Exclude {
		args = append(args, "--exclude", glob)
	}
	if m.Layout != "" {
		args = append(args, "--layout", string(m.Layout))
	}
	last, err := r.fetch(ctx, rev, m, rolePin, nonce, args, out)
	if err == nil && last.Pinned == "" {
		err = wrongResult(rolePin)
	}
	return last.Pinned, err
}

// Probe checks, as the service's ServiceAccount, that the origin still has the pinned files.
func (r *Runner) Probe(ctx context.Context, rev *revision.Revision, m spec.Model, from revision.Files, out Output) error {
	args := slices.Concat([]string{from.URI}, fetchpod.Listing(rev.Defaults, from), []string{"--probe"})
	_, err := r.fetch(ctx, rev, m, roleProbe, rev.Cause.Key, args, out)
	return err
}

// Cancel deletes the Jobs that read a revision's models, and leaves its build alone. With 0 it deletes
// every Job of the service, and a claim that Slipway made and that never got a volume.
func (r *Runner) Cancel(ctx context.Context, ref events.Ref, revision int) error {
	if revision > 0 {
		var err error
		for _, role := range []job.Role{rolePin, roleProbe, roleSeed, rolePack} {
			err = errors.Join(err, r.jobs.RemoveAll(ctx, ref.Namespace, job.Of(ref, revision)+","+role.Selector()))
		}
		return err
	}
	if err := r.jobs.RemoveAll(ctx, ref.Namespace, job.Of(ref, 0)); err != nil {
		return err
	}
	return r.dropUnboundClaim(ctx, ref)
}

// fetch runs a `slipway fetch` that needs no store.
func (r *Runner) fetch(ctx context.Context, rev *revision.Revision, m spec.Model, role job.Role, nonce string, args []string, out Output) (api.JobLine, error) {
	pod, err := r.fetchPod(rev, m, args)
	if err != nil {
		return api.JobLine{}, err
	}
	want, err := job.For(rev, role, pod, m.Name, nonce)
	if err != nil {
		return api.JobLine{}, err
	}
	live, err := r.ensure(ctx, want, out)
	if err != nil {
		return api.JobLine{}, err
	}
	return r.follow(ctx, live, out)
}

func (r *Runner) ensure(ctx context.Context, want *batchv1.Job, out Output) (*batchv1.Job, error) {
	live, made, err := r.jobs.Ensure(ctx, want)
	if made {
		out.note("made Job " + want.Name)
	} else if err == nil {
		out.note("adopted Job " + want.Name)
	}
	return live, err
}

func (r *Runner) fetchPod(rev *revision.Revision, m spec.Model, args []string) (corev1.PodTemplateSpec, error) {
	pod := basePod(rev.Defaults)
	c, err := fetchpod.Fetch(&pod, containerName, rev.Defaults, rev.Access[m.Name], append(args, "--job")...)
	pod.Spec.Containers = []corev1.Container{c}
	return pod, err
}

// basePod is valid under the restricted Pod Security level.
func basePod(defaults revision.Defaults) (pod corev1.PodTemplateSpec) {
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(storeOwner)), RunAsGroup: new(int64(storeOwner)),
		FSGroup: new(int64(storeOwner)),
		// The default would make every stored file writable again at each mount.
		FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
		SeccompProfile:      &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if defaults.RegistrySecret != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: defaults.RegistrySecret}}
	}
	return pod
}

func mountStore(pod *corev1.PodSpec, claim string) {
	mount(pod, "store", storeDir, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}})
}

func mount(pod *corev1.PodSpec, volume, dir string, source corev1.VolumeSource) {
	fetchpod.AddVolume(pod, volume, source)
	c := &pod.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir})
}

func wrongResult(role job.Role) error {
	return fault.Permanent(fault.Unsupported, "the %s Job gave another kind of result; set kubernetes.initImage to an image of this version of Slipway", role)
}
