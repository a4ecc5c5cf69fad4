package intake

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
)

// NATS grants rights by subject, so an event that is taken stays under the subject that it came on, in either mode.
func FuzzReadFromTheBus(f *testing.F) {
	const subject = "slipway.team.modelservice.iris.request-created"
	const binary = "ce-specversion:1.0\nCe-Id:%31\nce-source:ci\nce-type:dev.slipway.request-created.v1\nce-time:2026-01-02T03:04:05Z\n"
	f.Add(subject, binary, []byte("metadata: {name: iris, namespace: team}"))
	f.Add(subject, binary+"ce-subject:other/modelservice/iris\nce-traceparent:00-1-2-01", []byte("\xff\xfe{\x00}\x00"))
	f.Add("slipway..modelservice.iris.request-created", binary, []byte(`{"metadata": {"namespace": "other"}}`))
	f.Add("slipway.team.modelservice.iris.models-seeded", "content-type:application/cloudevents+json",
		[]byte(`{"specversion":"1.0","id":"1","source":"ci","type":"dev.slipway.models-seeded.v1","data":{"key":"k","models":[{"name":"m","uri":"s3://b/k"}]}}`))
	f.Fuzz(func(t *testing.T, subject, headers string, body []byte) {
		const small = 1 << 10
		header := map[string][]string{}
		for line := range strings.SplitSeq(headers, "\n") {
			name, value, _ := strings.Cut(line, ":")
			header[name] = []string{value}
		}
		if reply := ReplyTo(subject).Subject("e"); strings.Count(reply, ".") != 4 || strings.ContainsAny(reply, "*>") || strings.Contains(reply, "..") {
			t.Errorf("a rejection would go to %q", reply)
		}
		e, err := bus.Decode(header, body)
		var in Event
		if err == nil {
			in, err = Read(subject, e, small)
		}
		if err != nil {
			if CauseOf(e); fault.Of(err).Kind != fault.KindPermanent {
				t.Errorf("%v would be retried for ever", err)
			}
			return
		}
		if subject != "" && in.Message.Subject != subject || in.Ref.Validate() != nil || len(in.Data) > small {
			t.Errorf("%d bytes on %q are taken for %q", len(in.Data), subject, in.Message.Subject)
		}
		if e, err = bus.Decode(nil, in.Message.Event); err != nil {
			t.Fatal(err)
		}
		if again, err := Read(in.Message.Subject, e, small); err != nil || again.Cause != in.Cause || again.dataDigest() != in.dataDigest() {
			t.Errorf("%+v comes back from the stream as %+v (%v)", in, again, err)
		}
	})
}
