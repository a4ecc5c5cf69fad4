package inputs_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/inputs"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestAPodGetsTheSecretsThatMatchItsImages(t *testing.T) {
	f := newRegistryFixture(t)
	for name, scope := range map[string]string{
		"z-acme": "ghcr.io/acme", "ghcr": "ghcr.io", "rival": "ghcr.io/acme-rival", "hub": "https://index.docker.io/v1/", "quay": "quay.io",
		"built": "platform.test/a/app", "team": "platform.test/a", "other-team": "platform.test/b", "operators": "platform.test", "pusher": "quay.io/own",
	} {
		f.secret(name, corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, fmt.Sprintf(`{"auths": {%q: {"username": "u", "password": "p"}}}`, scope))
	}
	f.secret("broken", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, "{")
	f.account("named", "z-acme", "absent")
	in := rt.Must(inputs.ForModels(f.cfg))
	for _, c := range []struct {
		spec spec.ServiceSpec
		want []string
	}{
		{spec.ServiceSpec{Image: "ghcr.io/acme/app:1"}, []string{"ghcr", "z-acme"}},
		{spec.ServiceSpec{Image: "ghcr.io/acme/app:1", ServiceAccountName: "named"}, []string{"z-acme", "absent", "ghcr"}},
		{spec.ServiceSpec{Image: "gcr.io/app", Sidecars: []spec.Sidecar{{Container: corev1.Container{Image: "redis"}}}}, []string{"hub"}},
		{spec.ServiceSpec{Image: "gcr.io/app", PodTemplate: []byte(`{"spec": {"initContainers": [{"name": "a", "image": "quay.io/a/b"}]}}`)}, []string{"quay"}},
		{spec.ServiceSpec{Image: "gcr.io/app", Models: []spec.Model{{Name: "m", URI: "s3://b/m", Delivery: spec.DeliveryImage}}}, []string{"team"}},
		// No node pulls the base, and every pod has kubernetes.registrySecret and build.push.secret.
		{spec.ServiceSpec{Build: &spec.Build{Base: "ghcr.io/acme/base"}}, []string{"built", "team"}},
		{spec.ServiceSpec{Build: &spec.Build{Push: &spec.Push{Repository: "quay.io/own/app", Secret: "pusher"}}}, []string{"quay"}},
	} {
		rev := revisionOf("a", c.spec)
		rev.Defaults = revision.Defaults{Target: config.TargetKubernetes, RegistrySecret: "operators"}
		if got := rt.Must(in.PodPullSecrets(t.Context(), rev)); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.spec, got, c.want)
		}
	}
	rev := revisionOf("a", spec.ServiceSpec{Build: &spec.Build{}})
	rev.Pins.Build.Images = map[string]string{"python": "python:3"}
	if got := rt.Must(in.PullSecrets(t.Context(), rev)); !slices.Equal(got, []string{"hub"}) {
		t.Errorf("a build gets %q", got)
	}
}

func TestTheOperatorsSecretPinsBeforeItIsCopied(t *testing.T) {
	f := newRegistryFixture(t)
	ref := f.private.Push(t, "team/app:v1", rt.Must(random.Image(64, 1)))
	f.login("shared", f.private.Config.Password)
	f.cfg.Kubernetes.Namespace = "a"
	for _, named := range [][]string{nil, {"absent", "shared"}} {
		f.cfg.Kubernetes.CopySecrets = named
		client := rt.Must(rt.Must(inputs.ForModels(f.cfg)).RegistryFor(t.Context(), revisionOf("b", spec.ServiceSpec{Image: ref})))
		if _, err := client.Digest(t.Context(), "b", ref); (err == nil) != (named != nil) {
			t.Errorf("with kubernetes.copySecrets %q: %v", named, err)
		}
	}
}
