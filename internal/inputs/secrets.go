package inputs

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/secretcopy"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func (in *Inputs) copier() secretcopy.Copier { return secretcopy.New(in.Cluster, in.cfg.Kubernetes) }

// findSecret is the namespace's Secret, else the operator's that would be copied there, else nil. So a plan, which copies nothing, sees what a revision would.
func (in *Inputs) findSecret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	if secret, err := in.Cluster.Secret(ctx, namespace, name); secret != nil || err != nil {
		return secret, err
	}
	return in.copier().Original(ctx, name)
}

// dockerConfigs returns each Docker config Secret that [Inputs.findSecret] would, sorted by name.
func (in *Inputs) dockerConfigs(ctx context.Context, namespace string) ([]*corev1.Secret, error) {
	if in.Cluster == nil {
		return nil, nil
	}
	secrets, err := in.Cluster.DockerConfigs(ctx, namespace)
	if err != nil {
		return nil, err
	}
	for _, name := range in.copier().Names() {
		if !slices.ContainsFunc(secrets, func(s *corev1.Secret) bool { return s.Name == name }) {
			secret, err := in.findSecret(ctx, namespace, name)
			if err != nil {
				return nil, err
			}
			if dockerConfigOf(secret) != nil {
				secrets = append(secrets, secret)
			}
		}
	}
	slices.SortFunc(secrets, func(a, b *corev1.Secret) int { return cmp.Compare(a.Name, b.Name) })
	return secrets, nil
}

// PodPullSecrets is what a revision records for its pods: the Secrets that it names, and then those with a login for one of their images.
func (in *Inputs) PodPullSecrets(ctx context.Context, rev *revision.Revision) ([]string, error) {
	return in.pullSecretsFor(ctx, rev, in.podImages(rev))
}

// PullSecrets is [Inputs.PodPullSecrets] for the build, which reads the images that were pinned and writes the service's.
func (in *Inputs) PullSecrets(ctx context.Context, rev *revision.Revision) ([]string, error) {
	return in.pullSecretsFor(ctx, rev, append(slices.Collect(maps.Values(rev.Pins.Build.Images)), rev.Pins.Image, rev.OwnRepository()))
}

func (in *Inputs) pullSecretsFor(ctx context.Context, rev *revision.Revision, images []string) ([]string, error) {
	names, err := in.namedPullSecrets(ctx, rev)
	if err != nil {
		return nil, err
	}
	secrets, err := in.dockerConfigs(ctx, rev.Ref.Namespace)
	if err != nil {
		return nil, err
	}
	given := []string{rev.Defaults.RegistrySecret} // to every pod
	if b := rev.Document.Spec.Build; b != nil && b.Push != nil {
		given = append(given, b.Push.Secret)
	}
	for _, secret := range secrets {
		opens := func(image string) bool { return hasLogin(secret, image) }
		if !slices.Contains(names, secret.Name) && !slices.Contains(given, secret.Name) && slices.ContainsFunc(images, opens) {
			names = append(names, secret.Name)
		}
	}
	return names, nil
}

func hasLogin(secret *corev1.Secret, image string) bool {
	ref, err := name.ParseReference(image)
	if err != nil {
		return false
	}
	login, err := dockerconfig.Find(ref.Context(), dockerConfigOf(secret))
	return err == nil && login != authn.AuthConfig{}
}

// podImages names what the revision's pods pull. What is yet to be built is known by its repository.
func (in *Inputs) podImages(rev *revision.Revision) []string {
	s := rev.Spec()
	images := []string{in.Registry.ForNodes(s.Image)}
	if s.Build != nil {
		images[0] = cmp.Or(rev.OwnRepository(), in.Registry.Repository(rev.Ref))
	}
	for _, sidecar := range s.Sidecars {
		images = append(images, in.Registry.ForNodes(sidecar.Image))
	}
	for _, m := range s.Models {
		switch rev.Delivery(m) {
		case spec.DeliveryImage:
			images = append(images, cmp.Or(rev.OwnRepository(), in.Registry.WeightsRepository(rev.Ref.Namespace)))
		case spec.DeliveryInit:
			images = append(images, cmp.Or(rev.Defaults.Initializers[m.Scheme()], rev.Defaults.InitImage))
		}
	}
	if s.Rollout.Smoke != nil {
		images = append(images, rev.Defaults.InitImage)
	}
	volumes := s.Volumes
	if template, err := cluster.DecodePodTemplate(s.PodTemplate); err == nil {
		for _, c := range slices.Concat(template.Spec.InitContainers, template.Spec.Containers) {
			images = append(images, c.Image)
		}
		volumes = slices.Concat(volumes, template.Spec.Volumes)
	}
	for _, volume := range volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}
	return images
}

// CopySecrets gives the revision's namespace those of the operator's Secrets that it needs, as far as that is known yet.
func (in *Inputs) CopySecrets(ctx context.Context, rev *revision.Revision) error {
	if in.Cluster == nil || len(in.copier().Names()) == 0 {
		return nil
	}
	needed, err := in.PullSecrets(ctx, rev)
	if err != nil {
		return err
	}
	// Any of these may turn out to hold a model's credentials, which for an outside model is not known until it is seeded.
	account, err := in.Cluster.ServiceAccount(ctx, rev.Ref.Namespace, cmp.Or(rev.Document.Spec.ServiceAccountName, "default"))
	if err != nil {
		return err
	}
	if account != nil {
		for _, ref := range account.Secrets {
			needed = append(needed, ref.Name)
		}
	}
	for _, secret := range in.cfg.Build.Secrets.Value {
		if slices.Contains(rev.Pins.Build.Secrets, secret.ID) {
			needed = append(needed, secret.Secret)
		}
	}
	return in.copier().Provide(ctx, rev.Ref, append(needed, secretcopy.Named(rev)...))
}
