//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

// kubectl runs it as the administrator.
func kubectl(stdin string, args ...string) rig.Result {
	cmd := exec.CommandContext(context.Background(), "kubectl", append([]string{"--kubeconfig", os.Getenv("E2E_KUBECONFIG")}, args...)...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return rig.Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// kubectl runs it in the namespace, and wants the exit code.
func (s *space) kubectl(code int, stdin string, args ...string) rig.Result {
	s.t.Helper()
	result := kubectl(stdin, append(args, "-n", s.ref.Namespace)...)
	if result.Code != code {
		s.t.Fatalf("kubectl %s: want exit %d, got %s", strings.Join(args, " "), code, result)
	}
	return result
}

// definitions are CustomResourceDefinitions that several tests share.
type definitions struct {
	sync.Mutex
	users int
}

var ownDefinitions definitions

func needDefinition(t testing.TB) {
	t.Helper()
	ownDefinitions.need(t, filepath.Join(rig.Root(), "deploy/chart/files/crds"), "modelservices,attachedmodels,sizingrequests")
}

// need keeps those at the path installed until the last test that needs them ends.
func (d *definitions) need(t testing.TB, path, resources string) {
	t.Helper()
	run := func(args ...string) {
		if result := kubectl("", append(args, "-f", path)...); result.Code != 0 {
			t.Error(result)
		}
	}
	d.Lock()
	defer d.Unlock()
	if d.users++; d.users == 1 {
		run("apply", "--server-side")
		run("wait", "--for=create")
		testkit.Eventually(t, "the definition to be served", func() error {
			if result := kubectl("", "get", resources); result.Code != 0 {
				return fmt.Errorf("%s", result)
			}
			return nil
		})
	}
	t.Cleanup(func() {
		d.Lock()
		defer d.Unlock()
		if d.users--; d.users == 0 {
			run("delete", "--timeout=1m")
		}
	})
}

// serveResources starts Slipway for the namespace's custom resources, with a webhook if it is asked for.
func (s *space) serveResources(webhook bool) *harness {
	s.t.Helper()
	needDefinition(s.t)
	// A test that fails leaves finalizers, which would hold up the deletion of the namespace and of the definition.
	s.t.Cleanup(func() {
		for name := range strings.FieldsSeq(kubectl("", "get", "modelservices,attachedmodels,sizingrequests", "-n", s.ref.Namespace, "-o", "name").Stdout) {
			kubectl("", "patch", name, "-n", s.ref.Namespace, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		}
	})
	var hook string
	if webhook {
		listener := must(net.Listen("tcp", net.JoinHostPort(rig.Host(), "0")))
		listener.Close()
		hook = fmt.Sprintf(`webhook: {listen: "%s", configuration: %s}`, listener.Addr(), s.ref.Namespace)
		s.CreateGlobal(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s}, webhooks: [{
  name: validate.slipway.dev, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://%s/validate"},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
  rules: [{apiGroups: [slipway.dev], apiVersions: [v1], resources: [modelservices, attachedmodels, sizingrequests], operations: [CREATE, UPDATE]}]}]}`, s.ref.Namespace, listener.Addr())
	}
	platform := s.CreateGlobal(`{apiVersion: v1, kind: Namespace, metadata: {generateName: e2e-platform-}}`).GetName()
	return s.serveWith(fmt.Sprintf("scope: {namespaces: [%s]}, customResources: {enabled: true, resync: 1s, %s}", s.ref.Namespace, hook), "namespace: "+platform)
}

// commit applies the document with kubectl, as a GitOps tool would.
func (h *harness) commit(s service) {
	h.t.Helper()
	h.kubectl(0, h.run(0, "upload", "-f", h.file(s)).Stdout, "apply", "-f", "-")
}

// await is `kubectl wait`, and returns the resource's status.
func (h *harness) await(condition string) resourceStatus {
	h.t.Helper()
	if result := kubectl("", "wait", "modelservice/iris", "--for=condition="+condition, "--timeout=2m", "-n", h.ref.Namespace); result.Code != 0 {
		h.t.Fatalf("%s\n%s", result, h.kubectl(0, "", "describe", "modelservice/iris"))
	}
	return h.resource()
}

type resourceStatus struct {
	api.ResourceStatus
	// request is the id that the generation's request must have.
	request string
}

func (h *harness) resource() resourceStatus {
	h.t.Helper()
	got := rig.Decode[struct {
		Metadata metav1.ObjectMeta
		Status   api.ResourceStatus
	}](h.t, h.kubectl(0, "", "get", "modelservice/iris", "-o", "json").Stdout)
	return resourceStatus{got.Status, fmt.Sprintf("%s.%d", got.Metadata.UID, got.Metadata.Generation)}
}

// condition is such as "False/ChecksumMismatch".
func (s resourceStatus) condition(kind string) string {
	if c := meta.FindStatusCondition(s.Conditions, kind); c != nil {
		return string(c.Status) + "/" + c.Reason
	}
	return ""
}
