//go:build e2e

package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// asDocumented runs the commands under a heading of docs/backup.md, in dir.
func (in *installation) asDocumented(heading, dir string) string {
	in.t.Helper()
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "backup.md"))
	commands := regexp.MustCompile("(?s)\n## " + heading + "\n[^#]*?```sh\n(.*?)```").FindSubmatch(page)
	if commands == nil {
		in.t.Fatalf("no commands under %q: %v", heading, err)
	}
	path := filepath.Dir(rig.Binary()) + ":" + os.Getenv("PATH")
	return run(in.t, "", "env", "-C", dir, "NAMESPACE="+in.namespace, "PATH="+path, "sh", "-ec", string(commands[1]))
}

// named is [installation.document] for a service of another name.
func (in *installation) named(name, modelURI string, lines ...string) (file string) {
	text, err := os.ReadFile(in.document(modelURI, lines...))
	if err != nil {
		in.t.Fatal(err)
	}
	return rig.WriteFile(in.t, filepath.Join(in.example, name+".yaml"), strings.Replace(string(text), "name: iris", "name: "+name, 1))
}

// uploadedWeights uploads a document's files, and returns the tag of its model's.
func (in *installation) uploadedWeights(file string) string {
	doc := rig.Decode[spec.ModelService](in.t, in.Exits(0, "upload", "-f", file, "-o", "json").Stdout)
	return strings.Replace(doc.Spec.Models[0].URI, "upload://sha256:", "listing-", 1)
}

func (in *installation) registryHas(tag string) bool {
	_, err := crane.Head(strings.TrimPrefix(registry, "http://")+"/"+in.team+"/slipway_artifacts:"+tag, crane.Insecure)
	return err == nil
}

// loseEtcd destroys its data. The deployer starts again too, as in a new installation.
func (in *installation) loseEtcd() {
	in.kubectl("scale", "statefulset/slipway-etcd", "--replicas=0")
	in.kubectl("wait", "--for=delete", "--timeout=2m", "pod/slipway-etcd-0")
	volume := in.kubectl("get", "persistentvolume", in.namespace+"-data-slipway-etcd-0", "-o", "jsonpath={.spec.hostPath.path}")
	if err := os.RemoveAll(filepath.Join(volume, "etcd")); err != nil {
		in.t.Fatal(err)
	}
	in.kubectl("scale", "statefulset/slipway-etcd", "--replicas=1")
	in.kubectl("delete", "pods", "-l", "app.kubernetes.io/component=deployer", "--grace-period=1")
}

// reaches is Await with a cluster's patience.
func (in *installation) reaches(name string, ok func(api.Status) bool) (status api.Status) {
	in.t.Helper()
	eventually(in.t, name, func() error {
		result := in.Run("status", name, "-n", in.team, "-o", "json")
		if result.Code == 0 {
			if status = rig.Decode[api.Status](in.t, result.Stdout); ok(status) {
				return nil
			}
		}
		return fmt.Errorf("%s", result)
	})
	return status
}

func readyAbove(revision int) func(api.Status) bool {
	return func(s api.Status) bool { return s.Phase == api.PhaseReady && s.Revision > revision }
}

func TestBackupAndRestoreAsDocumented(t *testing.T) {
	in := prepareConfined(t).install(`config: {etcd: {leaseTTL: 4s}, customResources: {resync: 1s}, retention: {every: 1s, uploads: 1s}}`)
	dir, origin := t.TempDir(), rig.StartOrigin(t, rig.Host())
	origin.Set(rig.Off)
	// Each name says what befalls it. iris is a custom resource.
	in.applyResource(in.document("./model"))
	rig.WriteFile(t, filepath.Join(in.example, "own", "weights.json"), rig.Weights(t, "own"))
	inUse := in.uploadedWeights(in.named("unchanged", "./own"))
	in.Exits(0, "apply", "--no-wait", "-f", in.named("unchanged", "./own"))
	for _, name := range []string{"applied", "scaled"} {
		in.Exits(0, "apply", "--no-wait", "-f", in.named(name, "./model"))
	}
	in.Exits(0, "apply", "--no-wait", "-f", in.named("unfinished", origin.Put("/weights.json", rig.Weights(t, "finished"))))
	for _, name := range []string{"iris", "unchanged", "applied", "scaled"} {
		in.reaches(name, readyAbove(0))
	}
	in.asDocumented("Back up", dir)

	later := in.named("applied", "./model", "env: [{name: LATER, value: yes please}]")
	in.Exits(0, "apply", "--no-wait", "-f", later)
	in.Exits(0, "scale", "scaled", "2", "-n", in.team)
	in.reaches("applied", readyAbove(1))
	pods := podsOf(t, in.team, modelPods)
	undisturbed := func(when string) {
		t.Helper()
		now := podsOf(t, in.team, modelPods)
		if len(pods) != 5 || slices.ContainsFunc(pods, func(pod string) bool { return !slices.Contains(now, pod) }) {
			t.Errorf("the pods were %s, and %s are %s", pods, when, now)
		}
	}

	in.loseEtcd()
	in.reaches("iris", readyAbove(1))
	in.Exits(2, "status", "unchanged", "-n", in.team)
	// The empty record knows no use for an upload that a pod reads, and must not let it expire.
	rig.WriteFile(t, filepath.Join(in.example, "unused", "weights.json"), rig.Weights(t, "unused"))
	unused := in.uploadedWeights(in.named("unused", "./unused"))
	in.reaches("iris", func(api.Status) bool { return !in.registryHas(unused) })
	if !in.registryHas(inUse) {
		t.Error("the upload of a running pod has expired")
	}
	report := in.asDocumented("Restore", dir)
	origin.Set(rig.Healthy)
	if want := fmt.Sprintf(":\n  %s/applied\n  %[1]s/scaled", in.team); !strings.HasSuffix(strings.TrimSpace(report), want) {
		t.Errorf("the restore says: %s", report)
	}

	if status := in.reaches("unchanged", readyAbove(0)); status.Revision != 1 {
		t.Errorf("the unchanged service is %+v", status)
	}
	for _, name := range []string{"applied", "scaled"} {
		if status := in.Status(name, "-n", in.team); status.Phase != api.PhaseDegraded || status.Reason != fault.RecordBehind || !strings.Contains(status.Message, "apply") {
			t.Errorf("a service that changed after the backup is %+v", status)
		}
	}
	in.Exits(2, "restart", "applied", "-n", in.team)
	in.Exits(0, "plan", "-f", later)
	in.reaches("iris", readyAbove(2))
	in.awaitResource("Ready")
	if status := in.Outcome(0, "apply", "-f", later); status.Revision <= 2 {
		t.Errorf("a revision's number was used again: %+v", status)
	}
	undisturbed("after the restore and an apply")

	status := in.Outcome(0, "rollback", "applied", "-n", in.team)
	if deleted := in.Outcome(0, "delete", "scaled", "-n", in.team); status.RollbackOf != 1 || deleted.Request.Outcome != events.ServiceRemoved {
		t.Errorf("the rollback gave %+v, and the deletion %+v", status, deleted)
	}
	if left := podsOf(t, in.team, "slipway.dev/name=scaled"); len(left) > 0 {
		t.Errorf("the deletion has left %s", left)
	}
	in.reaches("unfinished", readyAbove(0))
	rig.Answers(t, "http://"+in.teamKubectl("get", "service", "unfinished", "-o", "jsonpath={.spec.clusterIP}"), "finished")

	// A resource's spec is not put back over a command that came after the backup.
	in.asDocumented("Back up", dir)
	in.Exits(0, "stop", "iris", "-n", in.team)
	in.awaitResource("Overridden")
	in.asDocumented("Restore", dir)
	in.teamKubectl("wait", "--timeout=2m", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=RecordBehind`, "modelservice/iris")
	if started := podsOf(t, in.team, "slipway.dev/name=iris"); len(started) > 0 {
		t.Errorf("the restore has started %s", started)
	}
}
