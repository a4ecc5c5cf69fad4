package events_test

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/pkg/events"
)

// A valid Ref makes subjects that read back as it, and that can match no other's.
func FuzzSubjects(f *testing.F) {
	for _, seed := range []string{
		"team-a/ModelService/iris", "a/b", "a/modelservice/*", "a.b/modelservice/c", "a/modelservice/b\n",
		"slipway.team-a.modelservice.iris.request-created", "slipway.a.>", "dev.slipway.service-ready.v1", "dev.slipway.v1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name := events.NameOf(text); name != "" && name.Type() != text {
			t.Errorf("the type %q is read as that of %q", text, name)
		}
		if ref, name, err := events.ParseSubject(text); err == nil && ref.Subject(name) != text {
			t.Errorf("%q is read as %q", text, ref.Subject(name))
		}
		ref, err := events.ParseRef(text)
		if err != nil {
			return
		}
		if again, err := events.ParseRef(ref.String()); err != nil || again != ref || !strings.EqualFold(ref.String(), text) {
			t.Errorf("%q is read as %q, and that as %q (%v)", text, ref, again, err)
		}
		subject := ref.Subject(events.RequestCreated)
		if again, name, err := events.ParseSubject(subject); err != nil || again != ref || name != events.RequestCreated || strings.ContainsAny(subject, "*> \t\r\n") {
			t.Errorf("%q has the NATS subject %q (%v)", text, subject, err)
		}
	})
}
