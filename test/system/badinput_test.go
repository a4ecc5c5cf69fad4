package system

import (
	"fmt"
	"net"
	"net/http"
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

func TestBadInputEndsWithItsCauseAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	// With one worker, anything that stuck would block all that follows.
	y := newYard(t, "--workers", "1")
	bus := y.bus()
	url := y.apply(0, y.doc("iris", "good")).URL
	with := func(change func(*spec.ModelService)) spec.ModelService {
		doc := y.doc("iris", "bad")
		change(&doc)
		return doc
	}
	uri := func(uri string) spec.ModelService {
		return with(func(d *spec.ModelService) { d.Spec.Models[0].URI = uri })
	}

	for i, c := range []struct {
		event  events.Name
		data   any
		code   int
		reason fault.Reason
		says   string
	}{
		{"request-exploded", nil, 422, fault.UnknownEvent, "request-exploded"},
		{events.RequestCreated, strings.Repeat("x", 300<<10), 413, fault.LimitExceeded, "limits.documentBytes"},
		{events.RequestCreated, []int{1}, 422, fault.InvalidDocument, ""},
		{events.RequestCreated, "a: [", 422, fault.InvalidDocument, "line"},
		{events.RequestCreated, nil, 422, fault.InvalidDocument, "apiVersion"},
		{events.RequestCreated, with(func(d *spec.ModelService) { d.Metadata.Name = "other" }), 422, fault.SubjectMismatch, "other"},
		{events.RequestCreated, with(func(d *spec.ModelService) { d.Metadata.Namespace = "other" }), 422, fault.SubjectMismatch, "other"},
		{events.RequestCreated, with(func(d *spec.ModelService) { d.Spec.Port = -1 }), 422, fault.InvalidDocument, "spec.port"},
		{events.RequestCreated, uri("./model"), 422, fault.InvalidDocument, "slipway upload"},
		{events.RequestCreated, uri("gopher://origin/model"), 422, fault.Unsupported, "https://"},
		{events.RequestCreated, with(func(d *spec.ModelService) { d.Spec.Build, d.Spec.Image = nil, y.Info().Registry+"/other/iris:1" }), 422, fault.Forbidden, "registry.shared"},
		{events.RequestCreated, with(func(d *spec.ModelService) {
			d.Spec.Env = []corev1.EnvVar{{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
		}), 422, fault.Unsupported, "valueFrom"},
		{events.RequestPatched, object{"spec": object{"replica": 2}}, 422, fault.InvalidDocument, "replicas"},
		{events.RequestRolledBack, object{"revision": 1}, 422, fault.InvalidRequest, "revision"},
		{events.RequestReplayed, object{"stage": "paint"}, 422, fault.InvalidRequest, "paint"},
		{events.RequestPromoted, nil, 422, fault.InvalidRequest, "no canary"},
		{events.RequestScaled, object{}, 422, fault.InvalidRequest, "replicas"},
		{events.RequestScaled, object{"replicas": -1}, 422, fault.InvalidRequest, "from 0"},
		{events.RequestScaled, object{"replicas": "two"}, 422, fault.InvalidRequest, "replicas"},
		{events.RequestRestarted, object{"now": true}, 422, fault.InvalidRequest, "now"},
		{events.RequestStopped, []int{1}, 422, fault.InvalidRequest, "{}"},
		{events.RequestStarted, object{"replicas": 2}, 422, fault.InvalidRequest, "replicas"},
		{events.ImageBuilt, object{"revision": 1, "image": "evil"}, 422, fault.InvalidEvent, "key"},
	} {
		id := fmt.Sprint("nats-", i)
		bus.send("iris", id, c.event, c.data)
		if e := bus.ends(id, events.RequestRejected); e.Data.Reason != string(c.reason) || !strings.Contains(e.Data.Message, c.says) {
			t.Errorf("case %d over NATS: want %s mentioning %q, got %+v", i, c.reason, c.says, e.Data)
		}
		answer := y.http(http.MethodPost, "/v1/events?wait=2m", nil, toJSON(t, object{
			"specversion": "1.0", "id": fmt.Sprint("http-", i), "source": "ci", "type": c.event.Type(), "subject": "default/ModelService/iris", "data": c.data,
		}))
		if got := rig.Decode[api.Error](t, answer.body); answer.code != c.code || got.Reason != c.reason || !strings.Contains(got.Message, c.says) {
			t.Errorf("case %d over HTTP: want %d %s mentioning %q, got %d %+v", i, c.code, c.reason, c.says, answer.code, got)
		}
	}

	for i, body := range []string{
		"", "not JSON", "[]", `{"specversion": "0.3", "id": "1", "source": "ci", "type": "x"}`, `{"specversion": "1.0", "source": "ci"}`,
		`{"data_base64": 1, "specversion": "1.0", "id": "1", "source": "ci", "type": "x"}`,
	} {
		ref := events.ModelService("default", fmt.Sprint("junk-", i))
		bus.publish(&nats.Msg{Subject: ref.Subject(events.RequestCreated), Data: []byte(body)})
		bus.await("the rejection of "+body, func(e heard) bool { return e.Subject == ref.String() && e.Data.Reason == string(fault.InvalidEvent) })
		if answer := y.http(http.MethodPost, "/v1/events", nil, []byte(body)); answer.code != http.StatusBadRequest {
			t.Errorf("%q over HTTP got %d: %s", body, answer.code, answer.body)
		}
	}
	for _, subject := range []string{"slipway.short", "slipway.default.modelservice.Iris.request-created", "slipway.default.pod.iris.request-created"} {
		bus.publish(&nats.Msg{Subject: subject, Data: cloudEvent(t, subject, events.RequestCreated, nil)})
		bus.ends(subject, events.RequestRejected)
	}
	bus.send("nobody", "patch-nobody", events.RequestPatched, object{"spec": object{"port": 80}})
	if e := bus.ends("patch-nobody", events.RequestRejected); e.Data.Reason != string(fault.NotFound) {
		t.Errorf("a patch for no service ended in %s", e.body)
	}

	if list := rig.Decode[[]api.Status](t, y.Exits(0, "list", "-A", "-o", "json").Stdout); len(list) != 1 || list[0].Revision != 1 || list[0].Phase != api.PhaseReady {
		t.Errorf("bad input left %+v", list)
	}
	rig.Answers(t, url, "good")
	rig.Answers(t, y.apply(0, y.doc("next", "next")).URL, "next")
}

func TestARequestThatKeepsFailingHoldsUpNothing(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--workers", "1", "--retry-for", "1h")
	y.apply(0, y.uploaded)
	y.apply(0, y.doc("iris", "second"))
	y.origin.Set(rig.Off)
	stuck := y.http(http.MethodPost, "/v1/events", nil, cloudEvent(t, "stuck", events.RequestCreated, y.doc("iris", "third")))
	y.Await("iris", "to retry planning", func(s api.Status) bool { return s.Stages[events.StagePlan].Reason == fault.SourceUnavailable })

	y.Exits(0, "replay", "iris")
	y.Await("iris", "to go on planning", func(s api.Status) bool { return s.Stages[events.StagePlan].Reason == fault.SourceUnavailable })

	other := y.uploaded
	other.Metadata.Name = "other"
	rig.Answers(t, y.apply(0, other).URL, "setosa")
	rig.Answers(t, y.Outcome(0, "rollback", "iris").URL, "setosa")
	y.http(http.MethodGet, stuck.location+"?wait=2m", nil, nil).status(t, http.StatusConflict)
}

func TestTheBusAndTheRegistryNeedTheToken(t *testing.T) {
	t.Parallel()
	info := rig.StartDev(t).Info()
	if conn, err := nats.Connect(strings.Replace(info.NATS, info.Token+"@", "", 1)); err == nil {
		conn.Close()
		t.Error("NATS takes a client with no token")
	}
	resp, err := http.Get("http://" + info.Registry + "/v2/")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		t.Errorf("the registry answers %s with no password", resp.Status)
	}
}

func TestSilentOriginsHoldUpNothing(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--workers", "2", "--retry-for", "1h", "--config", rig.WriteFile(t, t.TempDir()+"/config.yaml", "sources: {idleTimeout: 1h}"))
	// It accepts connections, through the kernel's backlog, and never answers.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	names, docs := y.fleet(6)
	for _, doc := range docs {
		doc.Spec.Models[0].URI = "http://" + silent.Addr().String() + "/weights.json"
	}
	y.submit(docs...)
	rig.Answers(t, y.apply(0, y.doc("iris", "heard")).URL, "heard")
	for _, name := range names {
		// With only two workers, the healthy request would have had to wait for some of these to time out.
		y.Await(name, "to be in its first attempt", func(s api.Status) bool {
			return s.Stages[events.StagePlan].State == api.StateRunning && s.Stages[events.StagePlan].Attempts == 1
		})
	}
}

func TestAPatchMendsARequestThatKeepsFailing(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "1h")
	y.apply(0, y.doc("iris", "first"))
	y.origin.Set(rig.Off)
	y.submit(y.doc("iris", "unreachable"))
	mirror := rig.StartOrigin(t, "127.0.0.1").Put("/weights.json", rig.Weights(t, "mirrored"))
	rig.Answers(t, y.Outcome(0, "set", "iris", "--model", "weights="+mirror).URL, "mirrored")
}
