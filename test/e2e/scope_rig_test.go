//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/check"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

const shortLease = "9s"

// clusterWide starts the installation "wide", with further fields of the kubernetes settings.
func (s *space) clusterWide(kubernetes string) *harness {
	return s.serveWith("scope: {installation: wide, leaseDuration: "+shortLease+"}", kubernetes)
}

// confined starts the installation "team" for the namespace, as a ServiceAccount of the
// platform's namespace that has Roles for what `slipway check` asks, and no ClusterRole.
func (s *space) confined(platform, kubernetes string) *harness {
	s.t.Helper()
	file := rig.WriteFile(s.t, filepath.Join(s.t.TempDir(), "config.yaml"), fmt.Sprintf(
		`{scope: {namespaces: [%s], installation: team, leaseDuration: %s}, kubernetes: {namespace: %s, platform: linux/%s, skipRouteCheck: true,
fetch: {env: {AWS_EC2_METADATA_DISABLED: "true"}}, %s}}`, s.ref.Namespace, shortLease, platform, runtime.GOARCH, kubernetes))
	cfg := must(config.Load(file, config.Default()))
	cfg.Target = config.TargetKubernetes

	type role struct{ namespace, name string }
	rules := map[role][]string{}
	for _, process := range check.Processes {
		for _, p := range check.Permissions(cfg, process) {
			if p.ForCheck {
				continue
			}
			if p.Namespace == "" {
				s.t.Fatalf("the %s needs %+v of the whole cluster", process, p)
			}
			r := role{p.Namespace, "slipway"}
			if p.Resource == cluster.Leases.Resource {
				r.name = "leases"
			}
			rules[r] = append(rules[r], fmt.Sprintf(`{apiGroups: [%q], resources: [%s], verbs: [%s], resourceNames: [%s]}`, p.Group, p.Resource, p.Verb, p.Name))
		}
	}
	for r, list := range rules {
		s.Create(r.namespace, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [%s]}`, r.name, strings.Join(list, ", "))
		s.bind(r.namespace, r.name, platform)
	}
	h := &harness{space: s, example: rig.Example(s.t), settings: file}
	h.Dev = rig.StartDev(s.t, "--config", file, "--kubeconfig", s.kubeconfigIn(platform), "--registry", os.Getenv("E2E_REGISTRY"), "--retry-for", "5s")
	return h
}

func (s *space) bind(namespace, role, platform string) {
	s.Create(namespace, `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: slipway, namespace: %s}]}`, role, platform)
}

func (s *space) unbind(role string) {
	s.remove(rbacv1.SchemeGroupVersion.WithResource("rolebindings"), role)
}

func (s *space) remove(resource schema.GroupVersionResource, name string) {
	s.t.Helper()
	if err := s.cluster.Client.Dynamic.Resource(resource).Namespace(s.ref.Namespace).Delete(s.t.Context(), name, metav1.DeleteOptions{}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *space) has(resource schema.GroupVersionResource, name string) bool {
	return must(s.cluster.Client.Get(s.t.Context(), resource, s.ref.Namespace, name)) != nil
}

// kubeconfigIn makes the ServiceAccount "slipway", and returns a file with its token.
func (s *space) kubeconfigIn(namespace string) string {
	s.Create(namespace, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: slipway}}`)
	request := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": map[string]any{"name": "slipway"},
	}}
	granted := must(s.cluster.Client.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("serviceaccounts")).Namespace(namespace).
		Create(s.t.Context(), request, metav1.CreateOptions{}, "token"))
	token, _, _ := unstructured.NestedString(granted.Object, "status", "token")
	kubeconfig := must((&clientcmd.ClientConfigLoadingRules{ExplicitPath: os.Getenv("E2E_KUBECONFIG")}).Load())
	kubeconfig.AuthInfos = map[string]*clientcmdapi.AuthInfo{kubeconfig.Contexts[kubeconfig.CurrentContext].AuthInfo: {Token: token}}
	return rig.WriteFile(s.t, filepath.Join(s.t.TempDir(), "kubeconfig"), string(must(clientcmd.Write(*kubeconfig))))
}

// silentOrigin returns the URL of a file, for which no answer comes until release is called.
func (s *space) silentOrigin() (url string, release func()) {
	origin := rig.StartOrigin(s.t, rig.Host())
	origin.Put("/weights", []byte("weights"))
	released, release := context.WithCancel(s.t.Context())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-released.Done()
		origin.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	return server.URL + "/weights", release
}

// awaitScope waits until a stage of a service says why it waits for its namespace.
func (h *harness) awaitScope(name string, stage events.Stage, words string) api.Status {
	h.t.Helper()
	return h.Await(name, "to say "+words, func(s api.Status) bool {
		return s.Stages[stage].Reason == fault.WaitingForScope && strings.Contains(s.Stages[stage].Message, words)
	}, "-n", h.ref.Namespace)
}

func (h *harness) awaitHandedOver(to string) {
	h.t.Helper()
	h.Await("iris", "to be handed over", func(s api.Status) bool {
		return s.Phase == api.PhaseDegraded && s.Reason == fault.HandedOver && strings.Contains(s.Message, to)
	}, "-n", h.ref.Namespace)
}

// awaitKeptOutBy waits until a request that would change nothing is refused, naming the holder.
func (h *harness) awaitKeptOutBy(holder string) {
	h.t.Helper()
	testkit.Eventually(h.t, "requests to be refused", func() error {
		result := h.Run("delete", "absent", "-n", h.ref.Namespace)
		if said := result.Stdout + result.Stderr; result.Code != 2 || !strings.Contains(said, `"`+holder+`" holds`) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

func (s *space) awaitThere(resource schema.GroupVersionResource, name string) {
	s.t.Helper()
	s.awaitPresence(resource, name, true)
}

func (s *space) awaitGone(resource schema.GroupVersionResource, name string) {
	s.t.Helper()
	s.awaitPresence(resource, name, false)
}

func (s *space) awaitPresence(resource schema.GroupVersionResource, name string, want bool) {
	s.t.Helper()
	testkit.Eventually(s.t, resource.Resource+"/"+name, func() error {
		if s.has(resource, name) != want {
			return fmt.Errorf("that it exists is %t", !want)
		}
		return nil
	})
}
