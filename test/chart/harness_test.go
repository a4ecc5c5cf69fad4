//go:build e2e

package chart

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

// installation is a release named slipway, and a team's namespace that it serves. Both go when the test ends.
type installation struct {
	// CLI has the token for every namespace.
	rig.CLI
	t               *testing.T
	namespace, team string
	// example is the directory of a copy of the example.
	example string
	// values is what install and upgrade always pass to Helm.
	values []string
}

// prepare makes ready for an installation of the whole cluster, so its test must not be parallel.
func prepare(t *testing.T) *installation {
	t.Helper()
	if _, err := pushImages(); err != nil {
		t.Fatal(err)
	}
	in := &installation{t: t, namespace: unique("slipway"), team: unique("team"), example: rig.Example(t), values: []string{"--set", "registry=" + registry}}
	for _, claim := range []string{"data-slipway-nats-0", "data-slipway-etcd-0"} {
		offerVolume(t, in.namespace, claim, "")
	}
	kubectl(t, "create", "namespace", in.team)
	return in
}

// prepareConfined makes ready for an installation that serves only its team, and makes the test parallel.
// Its own namespace exists, for the Secrets that values may name.
func prepareConfined(t *testing.T) *installation {
	t.Helper()
	t.Parallel()
	needCRDs(t)
	in := prepare(t)
	kubectl(t, "create", "namespace", in.namespace)
	in.values = append(in.values, in.valuesFile(fmt.Sprintf(`{crds: {install: false}, planner: {replicas: 1}, config: {
  scope: {namespaces: [%s], leaseDuration: 10s}, sources: {allowAddresses: [%s]}}}`, in.team, rig.Host()))...)
	return in
}

// within is the same installation for a subtest, which its failures then end.
func (in *installation) within(t *testing.T) *installation {
	sub := *in
	sub.t, sub.T = t, t
	return &sub
}

func (in *installation) valuesFile(values string) []string {
	return []string{"-f", rig.WriteFile(in.t, filepath.Join(in.t.TempDir(), "values.yaml"), values)}
}

// install runs `helm install` with further values, as YAML, and waits until every pod is ready.
func (in *installation) install(values string) *installation {
	in.t.Helper()
	in.t.Cleanup(in.uninstall)
	in.helm("install", values, "--create-namespace")
	address := in.kubectl("get", "service", "slipway-api", "-o", "jsonpath={.spec.clusterIP}")
	in.CLI = rig.CLI{T: in.t, Server: "http://" + net.JoinHostPort(address, "7420"), Token: in.secret("slipway-api", "token")}
	in.awaitServices()
	return in
}

// upgrade runs `helm upgrade` with values that add to the earlier ones, and waits until only new pods are left.
func (in *installation) upgrade(values string) {
	in.t.Helper()
	in.helm("upgrade", values)
	in.awaitRollout()
}

func (in *installation) helm(verb, values string, flags ...string) {
	in.t.Helper()
	if values != "" {
		in.values = append(in.values, in.valuesFile(values)...)
	}
	args := append([]string{verb, "slipway", chartDir, "-n", in.namespace, "--wait", "--timeout=4m"}, in.values...)
	run(in.t, "", "helm", append(args, flags...)...)
}

// awaitServices waits for the node, which learns of a ready pod a moment after Helm does, and for each Service apart.
func (in *installation) awaitServices() {
	in.t.Helper()
	addresses := in.kubectl("get", "services", "slipway-api", "slipway-webhook", "-o", "jsonpath={range .items[*]}{.spec.clusterIP}:{.spec.ports[0].port} {end}")
	for address := range strings.FieldsSeq(addresses) {
		eventually(in.t, address+" to take a connection", func() error {
			conn, err := net.Dial("tcp", address)
			if err == nil {
				err = conn.Close()
			}
			return err
		})
	}
}

// awaitRollout waits until each workload is ready, and its old pods are gone.
func (in *installation) awaitRollout() {
	in.t.Helper()
	in.kubectl("rollout", "status", "--timeout=3m", "deployments,statefulsets")
	eventually(in.t, "old pods to go", func() error {
		if going := in.kubectl("get", "pods", "-o", "jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}"); going != "" {
			return fmt.Errorf("%s are still there", going)
		}
		return nil
	})
}

// uninstall goes in the order that docs/operations.md gives, and goes on after a failure so as to leave nothing.
func (in *installation) uninstall() {
	if in.t.Failed() {
		in.describe()
	}
	if _, err := try("", "kubectl", "-n", in.team, "delete", "modelservices", "--all", "--timeout=1m"); err != nil {
		in.t.Error(err)
		names, _ := try("", "kubectl", "-n", in.team, "get", "modelservices", "-o", "name")
		defer func() {
			for name := range strings.FieldsSeq(names) {
				_, _ = try("", "kubectl", "-n", in.team, "patch", name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
			}
		}()
	}
	if _, err := try("", "helm", "uninstall", "slipway", "-n", in.namespace, "--ignore-not-found"); err != nil {
		in.t.Error(err)
	}
	// The volumes' directories are removed next, so no pod may be left to write there.
	for _, args := range [][]string{
		{"delete", "namespace", in.namespace, in.team, "--ignore-not-found", "--wait=false"},
		{"-n", in.namespace, "delete", "pods", "--all", "--grace-period=1", "--timeout=2m"},
	} {
		if _, err := try("", "kubectl", args...); err != nil {
			in.t.Error(err)
		}
	}
}

func (in *installation) describe() {
	for _, args := range [][]string{
		{"-n", in.namespace, "get", "pods,persistentvolumeclaims"},
		{"-n", in.namespace, "get", "events", "--field-selector=type=Warning,reason!=Unhealthy"},
		{"-n", in.namespace, "logs", "-l", "app.kubernetes.io/name=slipway", "--prefix", "--tail=25"},
		{"-n", in.team, "get", "all,events"},
		{"-n", in.team, "get", "modelservices", "-o", "jsonpath={.items[*].status}"},
	} {
		out, err := try("", "kubectl", args...)
		if err != nil {
			out = err.Error()
		}
		in.t.Log("\n" + out)
	}
}

// kubectl works in the release's namespace, and teamKubectl in the team's.
func (in *installation) kubectl(args ...string) string {
	in.t.Helper()
	return kubectl(in.t, append([]string{"-n", in.namespace}, args...)...)
}

func (in *installation) teamKubectl(args ...string) string {
	in.t.Helper()
	return kubectl(in.t, append([]string{"-n", in.team}, args...)...)
}

// secret reads a key of one of the release's Secrets.
func (in *installation) secret(name, key string) string {
	in.t.Helper()
	return in.kubectl("get", "secret", name, "-o", fmt.Sprintf("go-template={{index .data %q | base64decode}}", key))
}

// exec runs slipway in a planner's pod, where it has the installation's settings.
func (in *installation) exec(args ...string) string {
	in.t.Helper()
	return in.kubectl(append([]string{"exec", "deploy/slipway-planner", "--", "slipway"}, args...)...)
}

// document writes the example's document with another model's URI, and further lines of the spec.
func (in *installation) document(modelURI string, lines ...string) (file string) {
	return rig.WriteFile(in.t, filepath.Join(in.example, "changed.yaml"), fmt.Sprintf(`
apiVersion: slipway.dev/v1
kind: ModelService
metadata: {name: iris, namespace: %s}
spec:
  build: {context: ./build, base: scratch}
  command: [/app/server]
  args: ["--model", "$(MODEL_DIR)"]
  readyPath: /v2/health/ready
  models: [{name: weights, uri: %q}]
  %s
`, in.team, modelURI, strings.Join(lines, "\n  ")))
}

// applyResource is `slipway upload | kubectl apply`.
func (in *installation) applyResource(file string) {
	in.t.Helper()
	run(in.t, in.Exits(0, "upload", "-f", file, "-n", in.team).Stdout, "kubectl", "-n", in.team, "apply", "-f", "-")
}

// awaitResource waits until the resource iris has the condition, for its present spec.
func (in *installation) awaitResource(condition string) {
	in.t.Helper()
	in.teamKubectl("wait", "--for=condition="+condition, "--timeout=3m", "modelservice/iris")
}

// answers wants the first answer at the Service of iris to be this one. Its node may learn of a new Service's pods a moment after Slipway.
func (in *installation) answers(want string) {
	in.t.Helper()
	url := "http://" + in.teamKubectl("get", "service", "iris", "-o", "jsonpath={.spec.clusterIP}")
	eventually(in.t, "the Service to take a connection", func() error {
		got, err := rig.Predict(url, "")
		if got != want && !errors.Is(err, syscall.ECONNREFUSED) {
			in.t.Fatalf("the prediction is %q (error: %v), want %q", got, err, want)
		}
		return err
	})
}
