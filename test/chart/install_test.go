//go:build e2e

package chart

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/test/rig"
)

// Each part goes on from where the one before has left the service.
func TestAnInstallationWithOnlyTheRegistrySet(t *testing.T) {
	if hasCRDs(t) {
		t.Fatal("the cluster has Slipway's definitions already, so it may have an installation that this one would disturb")
	}
	removeAtEnd(t, "-f", crdDir)
	in := prepare(t).install("")
	in.kubectl("label", "--warnings-as-errors", "namespace", in.namespace, "pod-security.kubernetes.io/enforce=restricted")
	t.Log(in.exec("check"))

	in.applyResource(filepath.Join(in.example, "service.yaml"))
	in.awaitResource("Ready")
	in.answers("setosa")

	upgradeInMidRequest(in)
	rollBackInAnEmergency(in)

	in.teamKubectl("delete", "--timeout=2m", "modelservice/iris")
	// The store's claim is the namespace's, and no service's.
	if left := in.teamKubectl("get", "-o", "name", "all,modelservices,ingresses,poddisruptionbudgets,secrets"); left != "" {
		t.Errorf("kubectl delete has left:\n%s", left)
	}
	if listed := rig.Decode[[]api.Status](t, in.Exits(0, "list", "-A", "-o", "json").Stdout); len(listed) > 0 {
		t.Errorf("still listed: %+v", listed)
	}
}

// podsOf names the pods that are meant to stay, each with its containers.
func podsOf(t *testing.T, namespace, selector string) []string {
	t.Helper()
	return strings.Fields(kubectl(t, "-n", namespace, "get", "pods", "-l", selector, "-o",
		`go-template={{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.uid}}{{range .status.containerStatuses}},{{.containerID}}{{end}} {{end}}{{end}}`))
}

const modelPods = "app.kubernetes.io/managed-by=slipway,!batch.kubernetes.io/job-name"

// upgradeInMidRequest replaces every pod of the release, NATS's and etcd's too, while a seeding Job is halfway through a file.
func upgradeInMidRequest(in *installation) {
	t := in.t
	serving := podsOf(t, in.team, modelPods)
	offerVolume(t, in.team, "slipway-store", in.team)
	in.upgrade(fmt.Sprintf(`config: {sources: {allowAddresses: [%s], idleTimeout: 10m}, kubernetes: {store: {storageClass: %s}}}`, rig.Host(), in.team))

	origin := rig.StartOrigin(t, rig.Host())
	release := origin.Hold()
	in.applyResource(in.document(origin.Put("/weights.json", rig.Weights(t, "second")), "route: {host: "+in.team+".test}"))
	eventually(t, "the download to be held", func() error {
		if origin.Held() == 0 {
			return fmt.Errorf("%s", in.Run("status", "iris", "-n", in.team))
		}
		return nil
	})

	secrets := func() string {
		return in.kubectl("get", "secrets", "-l", "app.kubernetes.io/name=slipway", "-o", "jsonpath={.items[*].data}")
	}
	generated, platform := secrets(), podsOf(t, in.namespace, "app.kubernetes.io/name=slipway")
	// The same image by another name is, to a pod's spec, a new release.
	for line := range strings.FieldsSeq(must(pushImages())) {
		image := must(name.NewDigest(line, name.Insecure))
		if err := remote.Tag(image.Tag("next"), must(remote.Get(image))); err != nil {
			t.Fatal(err)
		}
	}
	in.upgrade(`{image: {tag: next}, config: {customResources: {resync: 1s}}}`)
	now := strings.Join(podsOf(t, in.namespace, "app.kubernetes.io/name=slipway"), " ")
	for _, pod := range platform {
		if strings.Contains(now, pod) {
			t.Errorf("the upgrade has not replaced the pod %s", pod)
		}
	}
	if secrets() != generated {
		t.Error("the upgrade has changed a generated password or certificate")
	}
	if now := podsOf(t, in.team, modelPods); len(now) != 1 || now[0] != serving[0] {
		t.Errorf("the model's pods were %s, and are %s", serving, now)
	}
	in.answers("setosa")

	release()
	in.awaitResource("Ready")
	if got, err := rig.Predict("http://"+rig.Host(), in.team+".test"); got != "second" {
		t.Fatalf("the route predicts %q (error: %v)", got, err)
	}
	if gets, _ := origin.Downloads("/weights.json"); gets != 1 {
		t.Errorf("the weights were downloaded %d times", gets)
	}
	if status := in.Status("iris", "-n", in.team); status.Revision != 2 {
		t.Errorf("two specs have made %d revisions", status.Revision)
	}
	if logs := in.Exits(0, "logs", "iris", "-n", in.team); !strings.Contains(logs.Stdout, "serving iris") {
		t.Errorf("the server's log does not say that it serves: %s", logs)
	}
}

func rollBackInAnEmergency(in *installation) {
	t := in.t
	rolledBack := in.Outcome(0, "rollback", "iris", "-n", in.team)
	in.answers("setosa")
	in.awaitResource("Overridden")

	in.kubectl("rollout", "restart", "deployment/slipway-planner")
	in.awaitRollout()
	// That the status comes back shows that a new planner has looked at the resource.
	in.teamKubectl("patch", "modelservice/iris", "--subresource=status", "--type=merge", "-p", `{"status": {"conditions": null}}`)
	in.teamKubectl("annotate", "modelservice/iris", "example.com/synced=again")
	in.awaitResource("Overridden")
	if status := in.Status("iris", "-n", in.team); status.Revision != rolledBack.Revision || status.Phase != api.PhaseReady {
		t.Errorf("the rollback made revision %d, and now revision %d is %s", rolledBack.Revision, status.Revision, status.Phase)
	}
	in.answers("setosa")
}
