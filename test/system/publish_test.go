package system

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

type object = map[string]any

func newWeights(uri string) object {
	return object{"spec": object{"models": []object{{"name": "weights", "uri": uri}}}}
}

func TestBareNATSClientDeploysAndPatches(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	bus := y.bus()

	for range 10 {
		bus.send("iris", "run-1", events.RequestCreated, y.doc("iris", "first"))
	}
	ready := bus.ends("run-1", events.ServiceReady)
	rig.Answers(t, ready.Data.URL, "first")
	if ready.RequestSource != "ci" || ready.Subject != "default/modelservice/iris" || ready.TraceParent == "" {
		t.Errorf("the outcome does not tie itself to the request: %s", ready.body)
	}

	bus.send("iris", "run-2", events.RequestPatched, newWeights(y.weights("second")))
	if patched := bus.ends("run-2", events.ServiceReady); patched.Data.Revision != 2 || patched.Data.URL != ready.Data.URL {
		t.Fatalf("ten sends and a patch ended in %s, want revision 2 at the same URL", patched.body)
	}
	rig.Answers(t, ready.Data.URL, "second")
	if status := y.Status("iris"); !status.Stages[events.StageBuild].Cached {
		t.Errorf("new weights built an image: %+v", status.Stages)
	}

	// A repeat after the end gets the same answer, and undoes nothing.
	late := y.bus()
	late.send("iris", "run-1", events.RequestCreated, y.doc("iris", "first"))
	if again := late.ends("run-1", events.ServiceReady); again.ID != ready.ID {
		t.Errorf("the repeat was answered by %s, want the stored event %s", again.body, ready.ID)
	}
	late.send("iris", "run-2", events.RequestPatched, newWeights(y.weights("third")))
	if reused := late.ends("run-2", events.RequestRejected); reused.Data.Reason != string(fault.IDReused) {
		t.Errorf("a reused id ended in %s", reused.body)
	}
	if n := len(y.history("iris")); n != 2 {
		t.Errorf("there are %d revisions, want 2", n)
	}
	rig.Answers(t, ready.Data.URL, "second")
}

func TestBinaryModeCarriesYAMLAndTheTrace(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	bus := y.bus()
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	doc := "# a comment makes it YAML\n" + string(toJSON(t, y.doc("iris", "binary")))
	bus.publish(&nats.Msg{Subject: "slipway.default.modelservice.iris.request-created", Data: []byte(doc), Header: nats.Header{
		"Ce-Specversion": {"1.0"}, "ce-id": {"run%201"}, "CE-SOURCE": {"ci"}, "ce-type": {events.RequestCreated.Type()}, "ce-traceparent": {trace},
	}})
	rig.Answers(t, bus.ends("run 1", events.ServiceReady).Data.URL, "binary")
	for _, name := range []events.Name{events.RequestPlanned, events.ImageBuilt, events.ModelsSeeded, events.ServiceReady} {
		if found := y.Events("iris", name); len(found) != 1 || found[0].Extensions()[events.ExtTraceParent] != trace {
			t.Errorf("want one %s in the request's trace, got %v", name, found)
		}
	}
}

func TestCurlDeploys(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	y := newYard(t)
	curl := exec.CommandContext(t.Context(), "curl", "-sS", "--noproxy", "*", "--fail-with-body", y.Server+"/v1/events?wait=2m",
		"-H", "Authorization: Bearer "+y.Token, "-H", "ce-specversion: 1.0", "-H", "ce-type: "+events.RequestCreated.Type(),
		"-H", "ce-source: ci", "-H", "ce-id: run-1", "--data-binary", "@-")
	curl.Stdin = bytes.NewReader(toJSON(t, y.doc("iris", "curled")))
	out, err := curl.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	rig.Answers(t, rig.Decode[api.Status](t, out).URL, "curled")
}

func TestHTTPAnswersWithTheOutcome(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	post := func(query, id string, doc spec.ModelService) httpAnswer {
		return y.http(http.MethodPost, "/v1/events"+query, nil, cloudEvent(t, id, events.RequestCreated, doc))
	}
	release := y.origin.Hold()
	slow := post("", "slow", y.doc("iris", "slow"))
	slow.status(t, http.StatusAccepted)
	y.awaitHeld(1)
	if status := y.http(http.MethodGet, slow.location+"?wait=1ms", nil, nil).status(t, http.StatusGatewayTimeout); status.Phase != api.PhaseProgressing {
		t.Errorf("a running request is %s", status.Phase)
	}

	quick := y.uploaded
	for range 10 {
		if status := post("?wait=2m", "quick", quick).status(t, http.StatusOK); status.Revision != 2 {
			t.Fatalf("the same event again gave revision %d", status.Revision)
		}
	}
	if status := y.http(http.MethodGet, slow.location+"?wait=2m", nil, nil).status(t, http.StatusConflict); status.Phase != api.PhaseSuperseded {
		t.Errorf("the overtaken request is %s", status.Phase)
	}
	y.awaitHeld(0) // its download was cancelled
	release()

	missing := y.doc("iris", "missing")
	missing.Spec.Models[0].URI += ".typo"
	if status := post("?wait=2m", "missing", missing).status(t, http.StatusUnprocessableEntity); status.Reason != fault.SourceNotFound || status.ServingRevision != 2 {
		t.Errorf("a missing model ended in %+v", status)
	}
	if status := post("", "quick", missing).status(t, http.StatusUnprocessableEntity); status.Reason != fault.IDReused {
		t.Errorf("a reused id ended in %+v", status)
	}
	for _, header := range []string{"", "Bearer wrong", y.Token} {
		if answer := y.http(http.MethodPost, "/v1/events", http.Header{"Authorization": {header}}, nil); answer.code != http.StatusUnauthorized {
			t.Errorf("Authorization %q got %d", header, answer.code)
		}
	}
}

func TestPublisherWaitsForTheOutcome(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	publisher := events.NewPublisher(y.bus().conn)
	request, err := events.New("training", events.ModelService("default", "iris"), events.RequestCreated, y.doc("iris", "published"))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		outcome, err := publisher.Request(t.Context(), request)
		if err != nil || outcome.Type() != events.ServiceReady.Type() {
			t.Fatalf("%v: %s", err, outcome)
		}
		rig.Answers(t, rig.Decode[events.Served](t, outcome.Data()).URL, "published")
	}
}

func TestPatchesSentTogetherAllTakeEffect(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--scale", "planner=3")
	bus := y.bus()
	const patches = 8
	bus.send("iris", "create", events.RequestCreated, y.doc("iris", "first"))
	want := y.doc("iris", "first")
	for i := range patches {
		env := object{"name": fmt.Sprint("V", i), "value": "x"}
		bus.send("iris", fmt.Sprint("patch-", i), events.RequestPatched, object{"spec": object{"env": []object{env}}})
		want.Spec.Env = append(want.Spec.Env, corev1.EnvVar{Name: fmt.Sprint("V", i), Value: "x"})
	}
	bus.ends(fmt.Sprint("patch-", patches-1), events.ServiceReady)
	if status := y.apply(0, want); status.Request.Changed || status.Revision != patches+1 {
		t.Errorf("the document with every patch in order is revision %d, changed: %v", status.Revision, status.Request.Changed)
	}
}

func TestOutsideSystemsCompleteARevision(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	bus := y.bus()
	// The outside CI's image: any in the registry will do.
	image := y.apply(0, y.uploaded).Image

	doc := y.doc("outside", "unused")
	doc.Spec.Build = &spec.Build{External: "commit-1"}
	doc.Spec.Models = []spec.Model{{Name: "weights", External: "training-7"}}
	trained := func(answer string) object {
		return object{"key": "training-7", "models": []object{{"name": "weights", "uri": y.weights(answer)}}}
	}
	bus.send("outside", "early", events.ModelsSeeded, trained("trained"))
	bus.send("outside", "second", events.ModelsSeeded, trained("impostor"))
	if e := bus.ends("second", events.RequestRejected); e.Data.Reason != string(fault.KeyReused) {
		t.Errorf("a second result for the key ended in %s", e.body)
	}

	bus.send("outside", "deploy", events.RequestCreated, doc)
	bus.send("outside", "stray", events.ImageBuilt, object{"key": "commit-0", "image": image})
	waiting := y.Await("outside", "to wait for its image", func(s api.Status) bool {
		return s.Stages[events.StageBuild].State == api.StateWaiting && s.Stages[events.StageSeed].State == api.StateSucceeded
	})
	if build := waiting.Stages[events.StageBuild]; build.Attempts != 0 || !strings.Contains(build.Message, "commit-1") {
		t.Errorf("the waiting build is %+v", build)
	}

	built := toJSON(t, object{
		"specversion": "1.0", "id": "build-1", "source": "ci", "type": events.ImageBuilt.Type(),
		"subject": "default/modelservice/outside", "data": object{"key": "commit-1", "image": image},
	})
	status := y.http(http.MethodPost, "/v1/events?wait=2m", nil, built).status(t, http.StatusOK)
	if status.Image != image {
		t.Errorf("it runs %s, want %s", status.Image, image)
	}
	rig.Answers(t, bus.ends("deploy", events.ServiceReady).Data.URL, "trained")

	// Later revisions that name the same keys need neither the events nor the origin.
	y.origin.Set(rig.Off)
	rig.Answers(t, y.Outcome(0, "set", "outside", "--env", "A=b").URL, "trained")
}

func TestWaitingForOutsideWorkTimesOut(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--config", rig.WriteFile(t, t.TempDir()+"/config.yaml", "externalTimeout: 200ms"))
	doc := y.uploaded
	doc.Spec.Build = &spec.Build{External: "never"}
	if status := y.apply(1, doc); status.Reason != fault.ExternalTimeout || !strings.Contains(status.Message, "never") {
		t.Errorf("it ended in %+v", status)
	}
}
