//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

// poet is the graph example, with a route.
type poet struct {
	*harness
	dir string
}

func newPoet(h *harness) poet {
	h.ref.Name = "poet"
	return poet{h, rig.GraphExample(h.t)}
}

// document writes the example with pairs of old and new text replaced.
func (p poet) document(changes ...string) string {
	text := string(must(os.ReadFile(filepath.Join(p.dir, "service.yaml"))))
	text += fmt.Sprintf("  route: {host: poet.%s.test}\n", p.ref.Namespace)
	return rig.WriteFile(p.t, filepath.Join(p.dir, "changed.yaml"), strings.NewReplacer(changes...).Replace(text))
}

// says asks once, through the gateway.
func (p poet) says(status api.Status, want string) {
	p.t.Helper()
	if got, err := rig.Complete(p.gateway(status), must(url.Parse(status.URL)).Host); err != nil || got != want {
		p.t.Fatalf("%s says %q (error: %v), want %q", status.URL, got, err, want)
	}
}

// podsOf names, for each component, the pods that are meant to stay, each with the container that serves.
func (h *harness) podsOf() map[string]string {
	pods := map[string]string{}
	for _, pod := range must(h.cluster.Pods(h.t.Context(), h.ref)) {
		if pod.DeletionTimestamp == nil {
			pods[podset.ComponentOf(pod)] += pod.Name + "=" + cluster.ServerStatus(pod).ContainerID + " "
		}
	}
	return pods
}

// replaced fails the test unless the pods of exactly these components differ from before.
func (h *harness) replaced(before map[string]string, want ...string) (now map[string]string) {
	h.t.Helper()
	now = h.podsOf()
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(now)))))
	if changed := slices.DeleteFunc(names, func(name string) bool { return before[name] == now[name] }); !slices.Equal(changed, want) {
		h.t.Fatalf("the pods of %q changed, want those of %q:\n%v\n%v", changed, want, before, now)
	}
	return now
}

func componentOf(status api.Status, name string) api.Component {
	return status.Components[slices.IndexFunc(status.Components, func(c api.Component) bool { return c.Name == name })]
}

func TestAGraphAnswersThroughAllItsComponentsAndEachChangesAlone(t *testing.T) {
	p := newPoet(newHarness(t))
	status := p.outcome(0, "apply", "-f", p.document())
	p.says(status, "slides down the")
	if len(status.Components) != 3 || len(status.Models) != 1 || !slices.Equal(status.Models[0].Components, []string{"prefill", "decode"}) {
		t.Fatalf("status: %+v", status)
	}
	for _, c := range status.Components {
		if !c.Ready || c.ReadyReplicas != 1 || c.Image != status.Image || c.Address != "http://poet--"+c.Name+"."+p.ref.Namespace+".svc" {
			t.Errorf("component: %+v", c)
		}
	}

	pods := p.podsOf()
	scale := exec.Command("kubectl", "--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "-n", p.ref.Namespace, "scale", componentOf(status, "decode").ScaleTarget, "--replicas=2")
	if out, err := scale.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	p.Await("poet", "two decode workers", func(s api.Status) bool { return s.Revision == 1 && componentOf(s, "decode").ReadyReplicas == 2 }, "-n", p.ref.Namespace)
	pods = p.replaced(pods, "decode")

	status = p.outcome(0, "apply", "-f", p.document("--words=3", "--words=4"))
	p.says(status, "slides down the slipway")
	p.replaced(pods, "decode")
	if decode := componentOf(status, "decode"); status.Revision != 2 || decode.ReadyReplicas != 2 || !slices.Equal(status.Changes, []string{"component decode: args"}) {
		t.Errorf("the change undid the scaling, or is not named: %+v", status)
	}

	p.run(0, "delete", "poet")
	p.leavesNothing()
}

func (h *harness) leavesNothing() {
	h.t.Helper()
	testkit.Eventually(h.t, "all of the service to be gone", func() error {
		out, err := exec.Command("kubectl", "--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "-n", h.ref.Namespace,
			"get", "deployments,services,ingresses,poddisruptionbudgets,pods", "-o", "name").CombinedOutput()
		if err != nil || len(out) > 0 {
			return fmt.Errorf("%s (error: %w)", out, err)
		}
		return nil
	})
}
