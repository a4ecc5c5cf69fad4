//go:build e2e && e2efull

package e2e

import (
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

// These tests change what every planner finds in the cluster, so none of them is parallel.

// define installs one maker's definitions until the test ends.
func define(t *testing.T, maker string) {
	t.Helper()
	dir := builderProgram(filepath.Join("groups", maker))
	t.Cleanup(func() {
		if result := kubectl("", "delete", "--timeout=1m", "-f", dir); result.Code != 0 {
			t.Error(result)
		}
	})
	if result := kubectl("", "apply", "--server-side", "-f", dir); result.Code != 0 {
		t.Fatal(result)
	}
	testkit.Eventually(t, "the definitions to be served", func() error {
		if result := kubectl("", "wait", "--for=condition=Established", "-f", dir); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}

// runLeaderWorkerSets runs the real controller, with its webhooks for this namespace alone.
func (s *space) runLeaderWorkerSets(t *testing.T) {
	t.Helper()
	define(t, "lws")
	dir := t.TempDir()
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	rig.WriteFile(t, filepath.Join(dir, "tls.crt"), certificate)
	rig.WriteFile(t, filepath.Join(dir, "tls.key"), key)
	address := rig.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	settings := rig.WriteFile(t, filepath.Join(dir, "config.yaml"), fmt.Sprintf(`apiVersion: config.lws.x-k8s.io/v1alpha1
kind: Configuration
internalCertManagement: {enable: false}
webhook: {host: 127.0.0.1, port: %s, certDir: %q}
`, port, dir))
	log := must(os.Create(filepath.Join(dir, "log")))
	controller := exec.Command(builderProgram("lws-manager"), "--config", settings, "--kubeconfig", os.Getenv("E2E_KUBECONFIG"),
		"--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	controller.Stdout, controller.Stderr = log, log
	if err := controller.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = controller.Process.Kill()
		if _ = controller.Wait(); t.Failed() {
			text := must(os.ReadFile(log.Name()))
			t.Logf("the controller's log ends:\n%s", text[max(0, len(text)-4000):])
		}
	})
	testkit.Eventually(t, "the webhooks to listen", func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	hook := func(path, group, resource, operations string) string {
		return fmt.Sprintf(`{name: %s.lws.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://%s/%s", caBundle: %s},
namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, rules: [{apiGroups: [%q], apiVersions: [v1], resources: [%[1]s], operations: [%[7]s]}]}`,
			resource, address, path, base64.StdEncoding.EncodeToString(certificate), s.ref.Namespace, group, operations)
	}
	const configuration, group = `{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s}, webhooks: [%s]}`, "leaderworkerset.x-k8s.io"
	s.CreateGlobal(configuration, "Mutating", s.ref.Namespace,
		hook("mutate-leaderworkerset-x-k8s-io-v1-leaderworkerset", group, "leaderworkersets", "CREATE, UPDATE")+", "+hook("mutate--v1-pod", "", "pods", "CREATE"))
	s.CreateGlobal(configuration, "Validating", s.ref.Namespace, hook("validate-leaderworkerset-x-k8s-io-v1-leaderworkerset", group, "leaderworkersets", "CREATE, UPDATE"))
}

func TestAGroupRunsUnderTheLeaderWorkerSetController(t *testing.T) {
	s := openSpace(t)
	needDefinition(t)
	g := s.serveGroups("")
	status := g.apply(0, "before", "nodes: 2")

	// The next change of the pod moves it to what has been installed since.
	s.runLeaderWorkerSets(t)
	g.unbroken(status, func() { g.apply(0, "one", "nodes: 3") })
	g.run(0, "delete", "iris")

	g.formsScalesAndMends()
	// The controller replaced the pods, and Slipway left its set alone.
	if sets := strings.Fields(g.kubectl(0, "", "get", "leaderworkersets", "-o", "name").Stdout); len(sets) != 2 || !strings.HasSuffix(sets[0], "-0") {
		t.Errorf("the sets are %q", sets)
	}
	g.unbroken(status, func() {
		g.survivesACrashingRevision("nodes: 2")
		g.answers(g.apply(0, "two", "nodes: 2"), "two, 0, 1")
	})
	g.members(4)
	g.leavesNothing("leaderworkersets")
}

// accepted applies a document for which no controller runs, and returns its objects of a resource, as the API server keeps them.
// A field that a definition lacks fails the server-side apply, and then the strict check here.
func (g grouped) accepted(resource, fields, template string) string {
	g.t.Helper()
	document := g.document("one", fields)
	g.run(0, "apply", "--no-wait", "-f", document)
	stalled := g.Await("iris", "the missing controller to be named", func(s api.Status) bool { return s.Stages["deploy"].Reason != "" }, "-n", g.ref.Namespace)
	if deploy := stalled.Stages["deploy"]; deploy.Reason != fault.PodRefused || !strings.Contains(deploy.Message, "controller runs") {
		g.t.Fatalf("%+v", deploy)
	}
	g.kubectl(0, g.run(0, "render", "--config", g.settings, "-f", document).Stdout, "apply", "--server-side", "--dry-run=server", "--force-conflicts", "--validate=strict", "-f", "-")
	kept := g.kubectl(0, "", "get", resource, "-o", "jsonpath="+template).Stdout
	g.leavesNothing(resource)
	return kept
}

func TestGroveAndVolcanoAcceptTheirObjects(t *testing.T) {
	needDefinition(t)
	define(t, "volcano")
	define(t, "lws")
	g := openSpace(t).serveGroups("workload: LeaderWorkerSet, scheduler: volcano, queue: shared")
	if got := g.accepted("podgroups.scheduling.volcano.sh", "nodes: 3, replicas: 2", "{.items[*].spec.minMember} {.items[*].spec.queue}"); got != "3 3 shared shared" {
		t.Errorf("Volcano's groups have %q", got)
	}

	define(t, "grove")
	s := openSpace(t)
	// Only by this API is KAI known to be there.
	s.CreateGlobal(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.scheduling.run.ai}, spec: {group: scheduling.run.ai,
scope: Cluster, names: {kind: Queue, plural: queues}, versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	g = s.serveGroups("workload: Grove, scheduler: kai-scheduler, terminationDelay: 5m, sshKeys: true")
	got := g.accepted("podcliquesets", "nodes: 2, queue: team, backend: trtllm",
		`{range .items[*].spec.template}{.terminationDelay}{range .cliques[*]} {.name} {.spec.podSpec.schedulerName} {.labels.kai\.scheduler/queue}{end}{end}`)
	if got != "5m0s n0 kai-scheduler team n1 kai-scheduler team" {
		t.Errorf("Grove's set has %q", got)
	}
}
