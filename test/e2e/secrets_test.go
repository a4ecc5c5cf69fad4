//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func loginSecret(name, scope string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
stringData: {.dockerconfigjson: '{"auths": {%q: {"username": "u", "password": "hunter2"}}}'}}`, name, scope)
}

func plainSecret(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {TOKEN: %s}}`, name, value)
}

// awaitSecrets waits until the namespace has these Secrets and no other, each with that TOKEN and no further key.
func (s *space) awaitSecrets(want map[string]string) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint("the Secrets ", want), func() error {
		got := map[string]string{}
		for _, secret := range must(s.cluster.SecretsIn(s.ref.Namespace).List(s.t.Context(), "")) {
			if got[secret.Name] = string(secret.Data["TOKEN"]); len(secret.Data) != 1 {
				return fmt.Errorf("%s has %d keys", secret.Name, len(secret.Data))
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("they are %v", got)
		}
		return nil
	})
}

func TestSecretsAreFoundCopiedAndKeptCurrent(t *testing.T) {
	s, registry := newSpace(t), os.Getenv("E2E_REGISTRY")
	platform := s.Namespace()
	for _, secret := range []string{
		loginSecret("shared-login", registry), loginSecret("shared-elsewhere", "elsewhere.test"),
		plainSecret("keys", "hunter2"), plainSecret("taken", "operators"), plainSecret("unused", "operators"),
	} {
		s.Create(platform, "%s", secret)
	}
	for _, secret := range []string{loginSecret("own-login", registry+"/busybox"), loginSecret("unrelated", registry+"/other"), plainSecret("taken", "teams")} {
		s.Create(s.ref.Namespace, "%s", secret)
	}
	h := s.serve(fmt.Sprintf("namespace: %s, copySecrets: [shared-login, shared-elsewhere, keys, taken, unused, absent]", platform))
	const reads = "envFrom: [{secretRef: {name: keys}}, {secretRef: {name: taken}}], rollout: {drain: 1s}"
	file := h.script("iris", answering(200), reads)
	own := map[string]string{"own-login": "", "unrelated": "", "taken": "teams"}
	h.run(0, "plan", "-f", file)
	s.awaitSecrets(own)

	h.run(0, "apply", "-f", file)
	want := map[string]string{"shared-login": "", "keys": "hunter2"}
	maps.Copy(want, own)
	s.awaitSecrets(want)
	if got := s.allPods()[0].Spec.ImagePullSecrets; !slices.Equal(got, []corev1.LocalObjectReference{{Name: "own-login"}, {Name: "shared-login"}}) {
		t.Errorf("the pod pulls with %v", got)
	}
	s.Create(s.ref.Namespace, "%s", loginSecret("later", "later.test"))
	own["later"], want["later"] = "", ""
	if again := h.outcome(0, "apply", "-f", file); again.Revision != 1 {
		t.Errorf("an unrelated Secret made revision %d", again.Revision)
	}

	originals, copies := s.cluster.SecretsIn(platform), s.cluster.SecretsIn(s.ref.Namespace)
	want["keys"] = "rotated"
	for _, change := range []func() error{
		func() error {
			return originals.Patch(t.Context(), "taken", []byte(`{"stringData": {"TOKEN": "rotated"}}`))
		},
		func() error {
			return originals.Patch(t.Context(), "keys", []byte(`{"stringData": {"TOKEN": "rotated"}}`))
		},
		func() error {
			return copies.Patch(t.Context(), "keys", []byte(`{"stringData": {"TOKEN": "edited", "MORE": "x"}}`))
		},
		func() error {
			return copies.Patch(t.Context(), "keys", []byte(`{"immutable": true, "stringData": {"TOKEN": "edited"}}`))
		},
		func() error { return copies.Delete(t.Context(), "keys", metav1.Preconditions{}) },
	} {
		if err := change(); err != nil {
			t.Fatal(err)
		}
		if original := must(originals.Get(t.Context(), "keys")); string(original.Data["TOKEN"]) == "rotated" {
			s.awaitSecrets(want)
		}
	}

	// While no deployer runs, one copy is deleted and the operator stops naming the other.
	h.Stop()
	if err := copies.Delete(t.Context(), "keys", metav1.Preconditions{}); err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, h.settings, strings.Replace(string(must(os.ReadFile(h.settings))), "shared-login, ", "", 1))
	h.Restart()
	delete(want, "shared-login")
	s.awaitSecrets(want)

	// A copy stays until the last service that uses it goes, even one that has nothing in the cluster and was deleted before.
	h.run(0, "delete", "iris")
	s.awaitSecrets(own)
	for _, name := range []string{"iris", "second"} {
		h.run(0, "apply", "-f", h.script(name, "true", reads+", deploy: false"))
	}
	h.run(0, "delete", "second")
	s.awaitSecrets(want)
	h.run(0, "delete", "iris")
	s.awaitSecrets(own)
	for _, log := range must(filepath.Glob(filepath.Join(h.Dir, "logs", "*"))) {
		if strings.Contains(string(must(os.ReadFile(log))), "hunter2") {
			t.Errorf("%s holds a Secret's value", log)
		}
	}
}
