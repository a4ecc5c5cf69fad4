package system

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// yard is a running Slipway, with the example's server uploaded and an origin for weights.
type yard struct {
	*rig.Dev
	t      testing.TB
	origin *rig.Origin
	// uploaded is the example's document as any door takes it.
	uploaded spec.ModelService
}

func newYard(t testing.TB, devArgs ...string) *yard {
	t.Helper()
	return newYardWith(t, nil, devArgs...)
}

func newYardWith(t testing.TB, vars map[string]string, devArgs ...string) *yard {
	t.Helper()
	y := &yard{Dev: rig.StartDevWith(t, vars, devArgs...), t: t, origin: rig.StartOrigin(t, "127.0.0.1")}
	y.uploaded = rig.Decode[spec.ModelService](t, y.Exits(0, "upload", "-f", filepath.Join(rig.Example(t), "service.yaml"), "-o", "json").Stdout)
	return y
}

// weights serves weights that give the answer, and returns their URL.
func (y *yard) weights(answer string) string {
	return y.origin.Put(weightsPath(answer), rig.Weights(y.t, answer))
}

func weightsPath(answer string) string { return "/" + answer + "/weights.json" }

// doc is a service that gives the answer.
func (y *yard) doc(name, answer string) spec.ModelService {
	doc := y.uploaded
	doc.Metadata = spec.Metadata{Name: name}
	doc.Spec.Models = []spec.Model{{Name: "weights", URI: y.weights(answer)}}
	return doc
}

func (y *yard) file(docs ...spec.ModelService) string {
	return rig.WriteFile(y.t, filepath.Join(y.t.TempDir(), "service.json"), toJSON(y.t, docs))
}

func (y *yard) apply(code int, doc spec.ModelService) api.Status {
	y.t.Helper()
	return y.Outcome(code, "apply", "-f", y.file(doc))
}

func (y *yard) submit(docs ...spec.ModelService) {
	y.t.Helper()
	y.Exits(0, "apply", "--no-wait", "-f", y.file(docs...))
}

func (y *yard) awaitHeld(downloads int) {
	y.t.Helper()
	testkit.Eventually(y.t, "downloads to be held", func() error {
		if held := y.origin.Held(); held != downloads {
			return fmt.Errorf("%d are, not %d", held, downloads)
		}
		return nil
	})
}

func (y *yard) history(name string) []api.Status {
	y.t.Helper()
	return rig.Decode[[]api.Status](y.t, y.Exits(0, "history", name, "-o", "json").Stdout)
}

func toJSON(t testing.TB, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// cloudEvent is what a system with no SDK would write by hand.
func cloudEvent(t testing.TB, id string, name events.Name, data any) []byte {
	return toJSON(t, map[string]any{"specversion": "1.0", "id": id, "source": "ci", "type": name.Type(), "data": data})
}

type httpAnswer struct {
	code     int
	location string
	body     []byte
}

func (y *yard) http(method, path string, header http.Header, body []byte) httpAnswer {
	y.t.Helper()
	req, err := http.NewRequestWithContext(y.t.Context(), method, y.Server+path, bytes.NewReader(body))
	if err != nil {
		y.t.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + y.Token}, "Content-Type": {events.ContentType}}
	for name, values := range header {
		req.Header[name] = values
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		y.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		y.t.Fatal(err)
	}
	return httpAnswer{code: resp.StatusCode, location: resp.Header.Get("Location"), body: text}
}

func (a httpAnswer) status(t testing.TB, code int) api.Status {
	t.Helper()
	if a.code != code {
		t.Fatalf("the answer is %d, want %d: %s", a.code, code, a.body)
	}
	return rig.Decode[api.Status](t, a.body)
}

// heard is an event as a client with no SDK reads it.
type heard struct {
	ID, Type, Subject, RequestID, RequestSource, TraceParent string
	Data                                                     struct {
		Revision             int
		URL, Reason, Message string
	}
	body []byte
}

// busClient is a bare NATS client that remembers all that it hears.
type busClient struct {
	t    testing.TB
	conn *nats.Conn

	mu    sync.Mutex
	heard []heard
}

func (y *yard) bus() *busClient {
	y.t.Helper()
	return connect(y.t, y.Info().NATS)
}

func connect(t testing.TB, url string) *busClient {
	t.Helper()
	conn, err := nats.Connect(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	b := &busClient{t: t, conn: conn}
	_, err = conn.Subscribe("slipway.>", func(m *nats.Msg) {
		e := heard{body: m.Data}
		if json.Unmarshal(m.Data, &e) == nil {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.heard = append(b.heard, e)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *busClient) publish(msg *nats.Msg) {
	b.t.Helper()
	if err := b.conn.PublishMsg(msg); err != nil {
		b.t.Fatal(err)
	}
}

func (b *busClient) send(service, id string, name events.Name, data any) {
	b.t.Helper()
	b.publish(&nats.Msg{Subject: events.ModelService("default", service).Subject(name), Data: cloudEvent(b.t, id, name, data)})
}

func (b *busClient) all(match func(heard) bool) (found []heard) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.heard {
		if match(e) {
			found = append(found, e)
		}
	}
	return found
}

func (b *busClient) await(what string, match func(heard) bool) (first heard) {
	b.t.Helper()
	testkit.Eventually(b.t, what, func() error {
		found := b.all(match)
		if len(found) == 0 {
			return fmt.Errorf("it has not come")
		}
		first = found[0]
		return nil
	})
	return first
}

func outcomeOf(id string) func(heard) bool {
	return func(e heard) bool { return e.RequestID == id && events.NameOf(e.Type).IsOutcome() }
}

// ends fails the test unless the request's outcome is the named event.
func (b *busClient) ends(id string, want events.Name) heard {
	b.t.Helper()
	e := b.await("the outcome of "+id, outcomeOf(id))
	if e.Type != want.Type() {
		b.t.Fatalf("request %s ended in %s, want %s", id, e.body, want)
	}
	return e
}
