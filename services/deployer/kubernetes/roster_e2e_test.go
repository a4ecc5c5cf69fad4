//go:build e2e

package kubernetes

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

func TestAHostsConfigMapsFollowItsRoster(t *testing.T) {
	h := newHarness(t, "host")
	plain, host := h.revision(2, "plain"), h.revision(1, "host")
	plain.Document.Spec.Replicas, host.Document.Spec.Replicas = new(int32(0)), new(int32(0))
	host.Defaults.InitImage, host.Document.Spec.MultiModel = host.Image.Ref, &spec.MultiModel{Protocol: spec.LoadKServeAgent}
	goal := func(version int64, uri string) target.Goal {
		g := goalOf(host, nil)
		g.Roster = &target.Roster{Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Roster: multimodel.Roster{
			Version: version, Models: []multimodel.Entry{{ServedName: "m1", URI: uri, Framework: "sklearn", Memory: "256Mi"}},
		}}
		return g
	}
	configMaps := cluster.In[corev1.ConfigMap](h.cluster, cluster.ConfigMaps, h.ref.Namespace)
	holds := func(uri string) (version string) {
		t.Helper()
		c := must(configMaps.Get(t.Context(), "modelconfig-host-0"))
		wantYAML(t, "models.json", json.RawMessage(c.Data["models.json"]), `[{modelName: m1, modelSpec: {storageUri: "`+uri+`", framework: sklearn, memory: 256Mi}}]`)
		return c.ResourceVersion + " " + must(configMaps.Get(t.Context(), rosterName(&revision.Revision{Ref: h.ref}))).ResourceVersion
	}
	huge := goal(9, strings.Repeat("x", 1<<20))

	if err := h.Prepare(t.Context(), host); err != nil {
		t.Fatal(err)
	}
	_, err := h.Sync(t.Context(), huge)
	wantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "another host")
	h.until(goal(2, "gs://b/two"), ready)
	written := holds("gs://b/two")
	for ahead, unchanging := range map[int64][]target.Goal{0: {goal(2, "gs://b/two"), huge}, 2: {goal(1, "gs://b/one")}} {
		for _, g := range unchanging {
			if report := h.until(g, ready); report.RosterAhead != ahead || holds("gs://b/two") != written {
				t.Errorf("version %d has written, or reports %+v", g.Roster.Version, report)
			}
		}
	}

	if err := configMaps.Delete(t.Context(), "modelconfig-host-0", metav1.Preconditions{}); err != nil {
		t.Fatal(err)
	}
	h.until(goal(2, "gs://b/two"), ready)
	holds("gs://b/two")
	h.until(goal(3, "gs://b/three"), ready)
	holds("gs://b/three")

	none := func(target.Report) bool { return len(must(configMaps.List(t.Context(), kube.ManagedSelector))) == 0 }
	h.until(goalOf(plain, plain), none)
	again := goal(4, "gs://b/four")
	again.Order.Newest = 3
	h.until(again, ready)
	testkit.Eventually(t, "the removal", func() error {
		if !must(h.Remove(t.Context(), h.ref, again.Order)) {
			return errors.New("it is not gone")
		}
		return nil
	})
	if !none(target.Report{}) {
		t.Error("a ConfigMap is left")
	}
}
