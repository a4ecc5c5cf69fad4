package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/random"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// putHistory gives iris 300 revisions, which is more than a page. Of the last five, only the one that serves was ever Ready.
func (h *house) putHistory() {
	for from := 1; from <= 300; from += 30 {
		h.update(func(tx *state.Tx) {
			for number := from; number < from+30; number++ {
				rev := newRevision(iris, number)
				if number <= 296 && number%2 == 0 {
					rev.ReadyAt = tx.Now
				}
				tx.PutRevision(rev)
				tx.PutLog(iris, number, events.StageBuild, state.Log{"built"})
				tx.PutReceipt(lifecycle.RevisionTask(events.StageSeed, iris, number), &state.Receipt{})
			}
			tx.PutService(&state.Service{Ref: iris, Life: state.Present, Serving: 296, Goal: 297, Planned: 299, Newest: 300})
			tx.PutService(&state.Service{Ref: events.ModelService("team", "deleted"), Life: state.Absent, Newest: 7})
		})
	}
}

func TestRevisionsAndLogsExpireButForThoseThatAreKept(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	h.putHistory()
	h.idlePassIn(29 * day)

	h.Config.Retention.Revisions = config.Forever
	h.must(h.passIn(10 * year))
	h.has("logs/"+iris.String()+"/", "296/build 297/build 299/build 300/build")
	h.has("revisions/"+iris.String()+"/000000000", "1 2 3 4 5 6 7 8 9")

	h.Config.Retention = config.Default().Retention
	h.idlePassIn(89 * day)
	h.must(h.passIn(91 * day))
	const kept = "292 294 296 297 299 300"
	h.has("revisions/"+iris.String()+"/", kept)
	h.has("receipts/seed/"+iris.String()+"/", kept)
	h.has("services/team/modelservice/", "deleted iris")
	h.idlePassIn(10 * year)
}

func TestAKeeperThatLostItsClaimDeletesNothing(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	h.putHistory()
	upload := h.upload("unused")
	h.claim.Release()
	if err := h.passIn(year); !errors.Is(err, state.ErrFenced) || !h.listings()[upload] {
		t.Errorf("the pass gave %v, and left %v", err, h.listings())
	}
	h.has("revisions/"+iris.String()+"/000000000", "1 2 3 4 5 6 7 8 9")
}

func TestAKeyExpiresOnlyOnceNothingCanRunItsRequestAgain(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	h.Config.Retention.Requests = config.Lifetime(time.Second)
	h.update(func(tx *state.Tx) {
		for _, key := range []string{"ended", "open", "outside", "owners", "repeated"} {
			req := &state.Request{Ref: iris, Cause: revision.Cause{Key: key, Source: "ci", ID: key}, AcceptedAt: tx.Now}
			if key == "outside" {
				req.ExternalKey = "commit"
			} else if key != "open" {
				req.Outcome = &api.Status{}
				tx.PutReceipt(lifecycle.PlanTask(iris, key), &state.Receipt{})
			}
			tx.PutRequest(req)
		}
		tx.PutService(&state.Service{Ref: iris, Life: state.Absent, Owner: &state.Owner{Request: "owners"}})
		tx.PutVoucher("team", "stale", &state.Voucher{At: tx.Now})
		tx.PutVoucher("team", "young", &state.Voucher{At: tx.Now.Add(10 * day)})
	})
	registrytest.Must(h.Bus.Append(t.Context(), message("repeated", "{}")))

	h.idlePassIn(29 * day) // nats.maxAge has not gone by
	h.must(h.passIn(32 * day))
	h.has("requests/team/", "open owners repeated")
	h.has("receipts/plan/"+iris.String()+"/", "owners repeated")
	h.has("vouchers/team/", "young")
	h.idlePassIn(32 * day)

	h.must(h.Bus.Renew(t.Context()))
	h.must(h.passIn(32 * day))
	h.has("requests/team/", "open owners")
}

func TestWhatOnlyExpiredRevisionsUsedGoesWithThem(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	image := registrytest.Must(random.Image(8, 1))
	h.server.Push(t, "team/iris:there", image)
	repository := h.registry.Repository(iris)
	there, lost := registrytest.Must(image.Digest()).String(), "sha256:"+strings.Repeat("0", 64)
	layer := registrytest.Must(registrytest.Must(image.Layers())[0].Digest()).String()
	var builds []string
	h.update(func(tx *state.Tx) {
		builds = nil
		for i, name := range []string{"old", "new"} {
			rev := newRevision(iris, i+1)
			rev.Route = &revision.Route{Host: name + ".test"}
			rev.Document.Spec = spec.ServiceSpec{Build: &spec.Build{External: name}, Models: []spec.Model{{Name: "m", External: name}}}
			tx.PutRevision(rev)
			tx.PutHostUsers(rev.Route.Host, []events.Ref{iris})
			tx.PutExternal(&state.External{Ref: iris, Stage: events.StageSeed, Key: name, At: tx.Now, Used: true})
			tx.PutImage("team", rev.BuildInputs(), revision.Image{Ref: "elsewhere.test/iris@" + lost})
			builds = append(builds, rev.BuildInputs())
		}
		tx.PutService(&state.Service{Ref: iris, Life: state.Present, Newest: 2})
		tx.PutExternal(&state.External{Ref: iris, Stage: events.StageBuild, Key: "never used", At: tx.Now})
		tx.PutImage("team", "x-there", revision.Image{Ref: repository + "@" + there})
		tx.PutImage("team", "x-lost", revision.Image{Ref: repository + "@" + lost})
	})
	layers := h.Store.Layers("team")
	h.must(errors.Join(
		layers.PutLayer(t.Context(), api.Layer{Key: "layer", Repository: repository, Digest: layer}),
		layers.PutLayer(t.Context(), api.Layer{Key: "lost-layer", Repository: repository, Digest: lost}),
		layers.PutImage(t.Context(), "model", api.Fetched{Image: repository + "@" + there, Digest: lost}),
		layers.PutImage(t.Context(), "lost-model", api.Fetched{Image: repository + "@" + lost}),
	))

	h.must(h.passIn(2 * day))
	h.has("external/"+iris.String()+"/build/", "")
	h.has("hosts/", "new.test old.test")
	h.has("images/team/x-", "there")
	h.has("layers/team/", "layer model")
	h.idlePassIn(89 * day)

	h.must(h.passIn(year))
	h.has("hosts/", "new.test")
	h.update(func(tx *state.Tx) {
		for i, name := range []string{"old", "new"} {
			image, result := tx.Image("team", builds[i]), tx.External(iris, events.StageSeed, name)
			if want := name == "new"; (image != nil) != want || (result != nil) != want {
				t.Errorf("of the %s revision, the image's record is %v and the outside result %v", name, image, result)
			}
		}
	})
}

func TestCompactionLeavesRecentHistory(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	write := func() int64 {
		h.update(func(tx *state.Tx) { tx.PutService(&state.Service{Ref: iris}) })
		return registrytest.Must(h.Store.Version(t.Context()))
	}
	readAt := func(version int64) error {
		_, err := h.etcd.Get(t.Context(), "any", clientv3.WithRev(version))
		return err
	}
	old, recent := write(), write()
	h.Config.Retention.EtcdHistory = config.Forever
	h.compact(t.Context())
	h.must(readAt(old))

	h.Config.Retention.EtcdHistory = config.Lifetime(20 * time.Millisecond)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go h.compact(ctx)
	testkit.Eventually(t, "a compaction", func() error {
		if err := readAt(old); !errors.Is(err, rpctypes.ErrCompacted) {
			return fmt.Errorf("reading the old version gives %w", err)
		}
		return nil
	})
	h.must(readAt(recent))
}

// Each service has three Ready revisions, their logs, requests and a route, and none is due.
func BenchmarkAPassOver10000Services(b *testing.B) {
	h := newHouse(b)
	for from := 0; from < 10_000; from += 10 {
		h.update(func(tx *state.Tx) {
			for i := from; i < from+10; i++ {
				ref := events.ModelService("team-"+strconv.Itoa(i%100), "service-"+strconv.Itoa(i))
				tx.PutService(&state.Service{Ref: ref, Life: state.Present, Newest: 3, Planned: 3, Goal: 3, Serving: 3})
				tx.PutHostUsers(ref.Name, []events.Ref{ref})
				for number := 1; number <= 3; number++ {
					rev := newRevision(ref, number)
					rev.ReadyAt, rev.Route, rev.Notices = tx.Now, &revision.Route{Host: ref.Name}, []string{strings.Repeat("x", 2000)}
					tx.PutRevision(rev)
					tx.PutLog(ref, number, events.StageBuild, state.Log{"built"})
					tx.PutRequest(&state.Request{Ref: ref, Cause: revision.Cause{Key: fmt.Sprint(i, "-", number)}, AcceptedAt: tx.Now, Outcome: &api.Status{}})
				}
			}
		})
	}
	for b.Loop() {
		h.idlePassIn(0)
	}
}
