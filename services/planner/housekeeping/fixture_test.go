package housekeeping

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

const year = 365 * day

var iris = events.ModelService("team", "iris")

// house is a keeper with real servers, and the default settings.
type house struct {
	*keeper
	t      testing.TB
	server *registrytest.Registry
	etcd   *clientv3.Client
	log    bytes.Buffer
}

func newHouse(t testing.TB) *house {
	h := &house{t: t, server: registrytest.Start(t)}
	env := stage.Env{Config: config.Default(), Log: zerolog.New(zerolog.SyncWriter(&h.log))}
	env.Config.Etcd = testkit.Etcd(t)
	env.Store = registrytest.Must(state.Open(env.Config.Etcd))
	t.Cleanup(env.Store.Close)
	env.Bus = registrytest.Must(bus.Connect(t.Context(), testkit.NATS(t), "test", zerolog.Nop()))
	t.Cleanup(env.Bus.Close)
	h.etcd = registrytest.Must(clientv3.NewFromURLs(env.Config.Etcd.Endpoints))
	t.Cleanup(func() { _ = h.etcd.Close() })
	h.keeper = &keeper{Env: env, registry: h.server.Client, claim: registrytest.Must(env.Store.ClaimDuty(t.Context(), "housekeeping"))}
	return h
}

func (h *house) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *house) update(change func(*state.Tx)) {
	h.t.Helper()
	_, err := h.Store.Update(h.t.Context(), func(tx *state.Tx) error { change(tx); return nil })
	h.must(err)
}

// passIn does a pass as if so much time had gone by.
func (h *house) passIn(d time.Duration) error { return h.newPass(time.Now().Add(d)).run(h.t.Context()) }

// idlePassIn fails the test if the pass writes anything.
func (h *house) idlePassIn(d time.Duration) {
	h.t.Helper()
	before := registrytest.Must(h.Store.Version(h.t.Context()))
	h.must(h.passIn(d))
	if after := registrytest.Must(h.Store.Version(h.t.Context())); after != before {
		h.t.Errorf("a pass with nothing to do wrote %d times: %s", after-before, &h.log)
	}
}

// has fails the test unless these, without leading zeros, are the keys under a prefix.
func (h *house) has(prefix, want string) {
	h.t.Helper()
	prefix = h.Config.Etcd.Prefix + prefix
	var keys []string
	for _, kv := range registrytest.Must(h.etcd.Get(h.t.Context(), prefix, clientv3.WithPrefix())).Kvs {
		keys = append(keys, strings.TrimLeft(strings.TrimPrefix(string(kv.Key), prefix), "0"))
	}
	if got := strings.Join(keys, " "); got != want {
		h.t.Errorf("under %s are %q, want %q", prefix, got, want)
	}
}

// upload stores a listing of one file, and returns its digest.
func (h *house) upload(content string) string {
	h.t.Helper()
	tree := snapshot.Tree{}.With("file", []byte(content))
	h.must(h.Store.NoteUpload(h.t.Context(), iris.Namespace, tree.Listing.Digest()))
	h.must(tree.Save(h.t.Context(), h.registry.Artifacts(iris.Namespace)))
	return tree.Listing.Digest()
}

func (h *house) listings() map[string]bool {
	return registrytest.Must(h.registry.Artifacts(iris.Namespace).Listings(h.t.Context()))
}

func newRevision(ref events.Ref, number int) *revision.Revision {
	return &revision.Revision{Ref: ref, Number: number, CreatedAt: time.Now()}
}

// message is a request in which the data is in base64, as that of a binary event is.
func message(id, data string) state.Message {
	return state.Message{Subject: iris.Subject(events.RequestCreated), ID: id, Event: registrytest.Must(json.Marshal(map[string]any{
		"specversion": "1.0", "id": id, "source": "ci", "type": events.RequestCreated.Type(), "data_base64": []byte(data),
	}))}
}
