//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

const (
	everyVerb = "get, list, create, patch, delete"
	withLog   = "modelservices, modelservices/log"
)

// neighbour is a second namespace of the same test.
func (s *space) neighbour() *space {
	other := *s
	other.ref.Namespace = s.Namespace()
	return &other
}

// accountToken makes a ServiceAccount with a Role in the namespace, and returns a token of it.
func (s *space) accountToken(name, verbs, resources string) string {
	s.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}`, name)
	s.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s},
rules: [{apiGroups: [slipway.dev], resources: [%s], verbs: [%s]}]}`, name, resources, verbs)
	s.create(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}`, name)
	request := &unstructured.Unstructured{}
	request.SetAPIVersion("authentication.k8s.io/v1")
	request.SetKind("TokenRequest")
	request.SetName(name)
	token, _, _ := unstructured.NestedString(must(s.core("serviceaccounts").Create(s.t.Context(), request, metav1.CreateOptions{}, "token")).Object, "status", "token")
	return token
}

func TestTheClustersTokensHaveTheRightsThatRBACGives(t *testing.T) {
	s := newSpace(t)
	namespace := s.ref.Namespace
	tokens := rig.Boundary{
		Stranger: s.neighbour().accountToken("stranger", everyVerb, withLog),
		Reader:   s.accountToken("reader", "get, list", withLog), Owner: s.accountToken("owner", everyVerb, withLog),
	}
	operator, root := s.accountToken("operator", "get, patch", "modelservices"), s.accountToken("root", "get", withLog)
	s.CreateGlobal(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
rules: [{apiGroups: [slipway.dev], resources: [%s], verbs: [%s]}]}`, namespace, withLog, everyVerb)
	s.CreateGlobal(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: ServiceAccount, name: root, namespace: %[1]s}]}`, namespace)
	h := s.serveWith("api: {kubernetesTokens: true}", "")

	owner, file := h.As(tokens.Owner), h.file(example)
	status := owner.Outcome(0, "apply", "-f", file, "-n", namespace)
	if want := (api.Requester{Name: "system:serviceaccount:" + namespace + ":owner", Via: api.ViaKubernetes}); status.RequestedBy != want {
		t.Errorf("the revision was asked for by %+v, want %+v", status.RequestedBy, want)
	}
	tokens.Admin, tokens.Document = h.As(root), rig.Decode[spec.ModelService](t, owner.Exits(0, "upload", "-f", file, "-n", namespace, "-o", "json").Stdout)
	tokens.Document.Metadata.Namespace = namespace
	tokens.Check(t)
	h.answers(status, "setosa")

	// Each verb counts by itself.
	h.As(operator).Exits(0, "scale", "iris", "1", "-n", namespace)
	for lacks, args := range map[string][]string{
		"get modelservices.slipway.dev/log": {"logs", "iris"}, "delete": {"delete", "iris"}, "list": {"list"}, "create": {"apply", "-f", file},
	} {
		contains(t, h.As(operator).Exits(2, append(args, "-n", namespace)...), "operator may not "+lacks, namespace)
	}
	// So does each kind. The model has no host, and waits.
	attacher := h.As(s.accountToken("attacher", everyVerb, "attachedmodels, attachedmodels/log"))
	model := rig.WriteFile(t, filepath.Join(h.example, "model.yaml"),
		"{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: petals}, spec: {service: zoo, memory: 1Mi, model: {uri: ./model}}}")
	attacher.Exits(0, "apply", "--no-wait", "-f", model, "-n", namespace)
	for name, caller := range map[string]rig.CLI{"iris": owner, "petals": attacher} {
		if listed := rig.Decode[[]api.Status](t, caller.Exits(0, "list", "-o", "json", "-n", namespace).Stdout); len(listed) != 1 || listed[0].Name != name {
			t.Errorf("the token for %s is shown %+v", name, listed)
		}
		testkit.Eventually(t, "a watch to show only "+name, func() error {
			watched := caller.Call("GET /v1/namespaces/"+namespace+"/watch", nil).Body
			if strings.Count(watched, `{"status":`) != 1 || !strings.Contains(watched, `"name":"`+name+`"`) {
				return fmt.Errorf("it has %s", watched)
			}
			return nil
		})
	}
	for _, args := range [][]string{{"apply", "-f", model}, {"plan", "-f", model}, {"status", "AttachedModel/petals"}, {"delete", "attachedmodel/petals"}} {
		contains(t, owner.Exits(2, append(args, "-n", namespace)...), "attachedmodels.slipway.dev")
	}
	for _, args := range [][]string{{"apply", "-f", file}, {"plan", "-f", file}, {"status", "iris"}, {"logs", "petals"}} {
		contains(t, attacher.Exits(2, append(args, "-n", namespace)...), "modelservices.slipway.dev")
	}
	attacher.Exits(0, "delete", "petals", "-n", namespace)
	contains(t, owner.Exits(2, "list", "-A"), "in every namespace")

	// Progress has a stage's lines only for whoever may read logs.
	progress := "/v1/namespaces/" + namespace + "/services/modelservice/iris/progress"
	withLines, without := owner.Follow(progress), h.As(operator).Follow(progress)
	owner.Exits(0, "set", "iris", "--env", "ROUND=2", "--no-wait", "-n", namespace)
	for p := (*api.Progress)(nil); p == nil || p.Line == ""; {
		p = rig.Decode[api.ProgressLine](t, string(withLines.Next())).Progress
	}

	if err := s.core("serviceaccounts").Delete(t.Context(), "owner", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "a deleted account's token to be refused", func() error {
		if answer := owner.Call("GET /v1/info", nil); answer.Code != http.StatusUnauthorized {
			return fmt.Errorf("%s", answer)
		}
		return nil
	})
	for line := withLines.Next(); !strings.Contains(string(line), `"reason":"Unauthorized"`); line = withLines.Next() {
		if line == nil {
			t.Fatal("the deleted account's stream ended without saying why")
		}
	}
	for beats := 0; beats < 2; {
		if p := rig.Decode[api.ProgressLine](t, string(without.Next())).Progress; p == nil {
			beats++
		} else if p.Line != "" {
			t.Errorf("a token that may read no log was sent %q", p.Line)
		}
	}
}

func TestAPodGetsOnlyWhatThePolicyAndItsNamespaceAllow(t *testing.T) {
	s := newSpace(t)
	other, dir := s.neighbour(), t.TempDir()
	other.create(`{apiVersion: v1, kind: Secret, metadata: {name: theirs}}`)
	other.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: theirs}}`)
	origin := rig.StartOrigin(t, rig.Host())
	uri := origin.Put("/weights.json", rig.Weights(t, "allowed"))
	h := s.serveWith(fmt.Sprintf("policy: {hostPaths: [%q], registries: [registry.test], sourceHosts: [%q]}", dir, rig.Host()), "")
	with := func(spec string) service { return service{model: "uri: " + uri, spec: spec} }
	mount := func(dir string) service {
		return with(fmt.Sprintf("volumes: [{name: node, hostPath: {path: %q}}]", dir))
	}

	h.deploy(mount(dir), "allowed")
	pod := must(h.cluster.Pods(t.Context(), h.ref))[0]
	if fetch := pod.Spec.InitContainers[0]; !strings.Contains(fmt.Sprint(fetch.Env), "SLIPWAY_POLICY_SOURCE_HOSTS") {
		t.Errorf("the pod fetches with no policy: %v", fetch.Env)
	}

	for _, c := range []struct {
		service service
		code    int
		says    string
	}{
		{mount(dir + "/.."), 2, "policy.hostPaths"},
		{with("sidecars: [{name: s, image: elsewhere.test/agent}]"), 2, "policy.registries"},
		{with("sidecars: [{name: s, image: registry.test/agent, securityContext: {seccompProfile: {type: Unconfined}}}]"), 2, "kubernetes.allowPrivileged"},
		{with("serviceAccountName: theirs"), 1, "has no ServiceAccount theirs"},
		{service{model: "uri: " + uri + ", secret: theirs"}, 1, "has no Secret theirs"},
		{service{model: "uri: " + uri + ", secret: " + other.ref.Namespace + "/theirs"}, 2, "secret"},
		{service{model: "uri: " + uri + ", secret: ../../" + other.ref.Namespace + "/secrets/theirs"}, 2, "secret"},
	} {
		contains(t, h.run(c.code, "apply", "-f", h.file(c.service)), c.says)
	}
}
