package cluster_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func document(namespace, podTemplate string) spec.ModelService {
	return spec.ModelService{Metadata: spec.Metadata{Namespace: namespace}, Spec: spec.ServiceSpec{PodTemplate: []byte(podTemplate)}}
}

func wantFault(t *testing.T, err error, kind fault.Kind, reason fault.Reason, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", reason)
	}
	if f := fault.Of(err); f.Kind != kind || f.Reason != reason {
		t.Errorf("got %s of kind %d, want %s of kind %d: %v", f.Reason, f.Kind, reason, kind, err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not name %q", err, word)
		}
	}
}

func TestAdmitRefusesReservedNamespaces(t *testing.T) {
	cfg := config.Kubernetes{Namespace: "platform", AllowPrivileged: true}
	wantFault(t, cluster.Admit(cfg, nil, document("platform", "")), fault.KindPermanent, fault.Forbidden, "kubernetes.namespace")
	wantFault(t, cluster.Admit(cfg, nil, document("kube-system", "")), fault.KindPermanent, fault.Forbidden, "kube-*")
	if err := cluster.Admit(cfg, nil, document("kubeflow", "")); err != nil {
		t.Error(err)
	}
}

func TestAdmitRefusesPrivilegesUnlessAllowed(t *testing.T) {
	for word, pod := range map[string]string{
		"hostNetwork":  `{"hostNetwork":true}`,
		"hostPID":      `{"hostPID":true}`,
		"hostIPC":      `{"hostIPC":true}`,
		"hostPath":     `{"volumes":[{"name":"v","hostPath":{"path":"/data"}}]}`,
		"hostPort":     `{"containers":[{"name":"server","ports":[{"containerPort":1,"hostPort":1}]}]}`,
		"privileged":   `{"initContainers":[{"name":"setup","securityContext":{"privileged":true}}]}`,
		"capabilities": `{"containers":[{"name":"server","securityContext":{"capabilities":{"add":["IPC_LOCK"]}}}]}`,
	} {
		doc := document("team-a", `{"spec":`+pod+`}`)
		wantFault(t, cluster.Admit(config.Kubernetes{}, nil, doc), fault.KindPermanent, fault.Forbidden, word, "kubernetes.allowPrivileged")
		if err := cluster.Admit(config.Kubernetes{AllowPrivileged: true}, nil, doc); err != nil {
			t.Errorf("%s, allowed: %v", word, err)
		}
	}
	harmless := `{"spec":{"hostPID":false,"containers":[{"name":"server","securityContext":{"privileged":false,"capabilities":{"drop":["ALL"]}}}]}}`
	if err := cluster.Admit(config.Kubernetes{}, nil, document("team-a", harmless)); err != nil {
		t.Error(err)
	}
}

func TestAdmitRefusesAnAmbiguousTemplate(t *testing.T) {
	for _, template := range []string{`{"spec":{"hostPID":true,"hostPID":false}}`, `{"spec":{"HostPID":true}}`, `{"spec":{"$patch":"replace"}}`} {
		wantFault(t, cluster.Admit(config.Kubernetes{}, nil, document("team-a", template)), fault.KindPermanent, fault.InvalidDocument, "spec.podTemplate")
	}
}

// open stands a handler in for the API server, for answers that a one-node cluster cannot give.
func open(t *testing.T, platform string, handler http.HandlerFunc) *cluster.Cluster {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n", server.URL)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := cluster.Open(config.Kubernetes{Kubeconfig: file, Platform: platform})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestPlatformIsThatOfMostNodes(t *testing.T) {
	var architectures atomic.Value
	c := open(t, "", func(w http.ResponseWriter, _ *http.Request) {
		var nodes []string
		for arch := range strings.FieldsSeq(architectures.Load().(string)) {
			nodes = append(nodes, fmt.Sprintf(`{"status":{"nodeInfo":{"operatingSystem":"linux","architecture":%q}}}`, arch))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"NodeList","items":[%s]}`, strings.Join(nodes, ","))
	})
	for _, step := range [][2]string{{"", "linux/amd64"}, {"amd64 arm64 arm64", "linux/arm64"}, {"amd64", "linux/arm64"}} {
		architectures.Store(step[0])
		if got, err := c.Platform(t.Context()); got != step[1] || err != nil {
			t.Errorf("with nodes %q: %q, %v; want %s", step[0], got, err, step[1])
		}
	}
}

func TestAnOutageIsNotAnEmptyCluster(t *testing.T) {
	down := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	_, err := open(t, "", down).Platform(t.Context())
	wantFault(t, err, fault.KindTransient, fault.ClusterUnavailable)

	c := open(t, "linux/arm64", down)
	_, err = c.HighestRevision(t.Context(), events.ModelService("team-a", "iris"))
	wantFault(t, err, fault.KindTransient, fault.ClusterUnavailable)
	if got, err := c.Platform(t.Context()); got != "linux/arm64" || err != nil {
		t.Errorf("the configured platform: %q, %v", got, err)
	}
}
