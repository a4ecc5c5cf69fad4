package intake

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

const limit = 256 << 10

func read(natsSubject, attributes string) (Event, error) {
	e, err := bus.Decode(nil, []byte(`{"specversion": "1.0", "id": "1", "source": "ci", "type": "dev.slipway.request-created.v1", `+attributes+`}`))
	if err != nil {
		return Event{}, err
	}
	return Read(natsSubject, e, limit)
}

func TestTheThreeAddressesMustAgree(t *testing.T) {
	const onBus = "slipway.team.modelservice.iris.request-created"
	doc := func(metadata string) string {
		return `"data": {"kind": "ModelService", "metadata": {` + metadata + `}}`
	}
	for _, c := range []struct{ nats, attributes, want string }{
		{onBus, doc(`"name": "iris"`), "team/modelservice/iris"},
		{onBus, `"subject": "team/ModelService/iris", ` + doc(`"name": "iris", "namespace": "team"`), "team/modelservice/iris"},
		{"", doc(`"name": "iris"`), "default/modelservice/iris"},
		{"", doc(`"name": "iris", "namespace": "team"`), "team/modelservice/iris"},
		{"", `"subject": "team/modelservice/iris", ` + doc(`"name": "iris"`), "team/modelservice/iris"},
		{"", `"data": "metadata: {name: iris}"`, "default/modelservice/iris"},
		{onBus, `"subject": "other/modelservice/iris"`, "SubjectMismatch"},
		{onBus, doc(`"name": "iris", "namespace": "other"`), "SubjectMismatch"},
		{onBus, `"data": {"kind": "Pod"}`, "SubjectMismatch"},
		{"slipway.team.modelservice.iris.request-deleted", doc(`"name": "iris"`), "SubjectMismatch"},
		{"", `"subject": "iris"`, "InvalidEvent"},
		{"", doc(`"name": "Iris"`), "InvalidDocument"},
	} {
		in, err := read(c.nats, c.attributes)
		got := in.Ref.String()
		if err != nil {
			got = string(fault.Of(err).Reason)
		}
		if got != c.want {
			t.Errorf("%q with %s: got %s (%v), want %s", c.nats, c.attributes, got, err, c.want)
		}
	}
}

// An event that came by HTTP is read again from the stream, and must not look like a reuse of its id.
func TestAnEventIsTheSameAfterItIsStored(t *testing.T) {
	for _, data := range []string{
		`"data": {"b": 1.10, "a": "<&>"}`, `"data": "a: 1\n"`, `"datacontenttype": "application/yaml", "data": "\ufeffa: 1\r\n"`,
		`"data_base64": "//5hADoAIAAxAA=="`, `"id": "padded "`, `"source": "my ci"`, `"data": null`, `"data": "\"quoted\""`, `"data": "\"\\\"twice\\\"\""`, `"data": "null"`, `"time": "2026-01-01T00:00:00Z"`,
	} {
		sent, err := read("", `"subject": "team/modelservice/iris", `+data)
		if err != nil {
			t.Fatal(data, err)
		}
		e, err := bus.Decode(nil, sent.Message.Event)
		if err != nil {
			t.Fatal(data, err)
		}
		stored, err := Read(sent.Message.Subject, e, limit)
		if err != nil || stored.Cause != sent.Cause || stored.dataDigest() != sent.dataDigest() {
			t.Errorf("%s was stored as %s (%v)", data, sent.Message.Event, err)
		}
	}
}

func TestDataThatSwellsWhenStoredIsRefused(t *testing.T) {
	_, err := read("", `"subject": "team/modelservice/iris", "data": {"a": "`+strings.Repeat("<", limit/5)+`"}`)
	if err == nil || fault.Of(err).Reason != fault.LimitExceeded {
		t.Errorf("got %v", err)
	}
}

func TestARejectionAlwaysHasASubjectToGoTo(t *testing.T) {
	for subject, want := range map[string]string{
		"slipway.a":                  "a/_/_",
		"slipway.A.modelservice.*.x": "A/modelservice/_",
		"slipway.a.b." + longToken(): "a/b/_",
	} {
		if got := ReplyTo(subject).String(); got != want {
			t.Errorf("%.40s: got %s, want %s", subject, got, want)
		}
	}
}

func longToken() string { return strings.Repeat("x", 4000) }

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"specversion":"1.0","id":"1","source":"ci","type":"dev.slipway.request-created.v1","data":{"metadata":{"name":"a"}}}`))
	f.Add([]byte(`{"specversion":"1.0","id":"1","source":"ci","type":"dev.slipway.image-built.v1","subject":"a/modelservice/b","data":{"key":"k","image":"i"}}`))
	f.Add([]byte(`{"data_base64":1,"specversion":"1.0"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := bus.Decode(nil, body)
		var in Event
		if err == nil {
			in, err = Read("", e, limit)
		}
		if err != nil {
			if CauseOf(e); fault.Of(err).Kind != fault.KindPermanent {
				t.Errorf("%v would be retried for ever", err)
			}
			return
		}
		if e, err = bus.Decode(nil, in.Message.Event); err != nil {
			t.Fatal(err)
		}
		if again, err := Read(in.Message.Subject, e, limit); err != nil || again.Cause != in.Cause || again.dataDigest() != in.dataDigest() {
			t.Errorf("%+v comes back from the stream as %+v (%v)", in, again, err)
		}
	})
}

func TestAnOutsideResultMayHoldNoLogin(t *testing.T) {
	for uri, refused := range map[string]bool{
		"https://token@host/a": true, "s3://key:secret@bucket/a": true, "https://host/a@b": false, "hf://gpt2@main": false,
		"hf://a/b@main@https://token@mirror": true, "hf://a/b@main@https://mirror": false,
	} {
		e, err := events.New("ci", events.ModelService("a", "b"), events.ModelsSeeded, events.Seeded{Key: "k", Models: []events.Model{{Name: "m", URI: uri}}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Read("", e, limit); (err != nil) != refused {
			t.Errorf("%s gave %v", uri, err)
		}
	}
}
