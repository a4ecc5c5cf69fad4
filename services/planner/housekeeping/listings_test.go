package housekeeping

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

func (h *house) inherit(listing string) {
	h.update(func(tx *state.Tx) {
		rev := newRevision(iris, 1)
		rev.Inherited = map[string]revision.Model{"m": {From: revision.Files{Listing: listing}}}
		tx.PutRevision(rev)
		tx.PutService(&state.Service{Ref: iris, Life: state.Present, Newest: 1})
	})
}

func TestAnUploadExpiresOnceNothingNamesIt(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	// Two to a page, as a registry with a low limit would.
	h.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "n=1000", "n=2", 1)
		next.ServeHTTP(w, r)
	})
	inherited, pending, log, outside := h.upload("inherited"), h.upload("pending"), h.upload("log"), h.upload("outside")
	h.upload("unused")
	h.inherit(inherited)
	plan := lifecycle.PlanTask(iris, "key")
	h.update(func(tx *state.Tx) {
		tx.PutTask(&state.Task{ID: plan, Signal: message("id", "uri: upload://"+pending)})
		tx.PutLog(iris, 1, events.StageBuild, state.Log{"the whole log up to here is kept as upload://" + log})
		tx.PutExternal(&state.External{Ref: iris, Stage: events.StageSeed, At: tx.Now.Add(year), Models: []events.Model{{URI: "upload://" + outside}}})
	})
	h.must(h.passIn(29 * day))
	if left := h.listings(); len(left) != 5 {
		t.Fatalf("before their time, only these are left: %v", left)
	}
	h.idlePassIn(29 * day)

	h.must(h.passIn(31 * day))
	want := map[string]bool{inherited: true, pending: true, log: true, outside: true}
	if left := h.listings(); !maps.Equal(left, want) {
		t.Fatalf("these are left: %v, want %v", left, want)
	}

	// Its time starts only now.
	h.update(func(tx *state.Tx) { tx.CancelTask(plan) })
	h.must(h.passIn(31 * day))
	if !h.listings()[pending] {
		t.Error("an upload went as soon as it was seen unused")
	}
	h.must(h.passIn(31 * day))
	if delete(want, pending); !maps.Equal(h.listings(), want) {
		t.Errorf("these are left: %v, want %v", h.listings(), want)
	}
	h.must(h.passIn(31 * day))
	h.has("idle/", "")
}

func TestAnUploadThatIsWantedAsItExpiresIsNotLost(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	contents := map[string]string{h.upload("one"): "one", h.upload("two"): "two"}
	var removed string
	h.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, hex, ok := strings.Cut(r.URL.Path, "manifests/listing-"); ok && r.Method == http.MethodGet && removed == "" {
			removed = "sha256:" + hex
			for digest := range contents {
				// The one that is being removed must wait, and the other, which is next, is spared.
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				if digest == removed {
					time.AfterFunc(200*time.Millisecond, cancel)
				}
				if err := h.Store.NoteUpload(ctx, iris.Namespace, digest); (err != nil) != (digest == removed) {
					t.Errorf("during the removal of %s, sending %s gave %v", removed, digest, err)
				}
				cancel()
			}
		}
		next.ServeHTTP(w, r)
	})
	h.must(h.passIn(31 * day))
	if left := h.listings(); len(left) != 1 || left[removed] {
		t.Fatalf("after the removal of %s, these are left: %v", removed, left)
	}

	// A seeder that saw it just before has put it in a revision.
	h.inherit(removed)
	h.must(h.passIn(0))
	if !h.listings()[removed] {
		t.Error("a listing that a revision names was not brought back")
	}
}

func TestUploadsCanStayForever(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	h.Config.Retention.Uploads = config.Forever
	upload := h.upload("unused")
	h.must(h.passIn(10 * year))
	h.idlePassIn(10 * year)
	if h.has("idle/", ""); !h.listings()[upload] {
		t.Error("it has expired")
	}
}

func TestARegistryThatRefusesIsReportedOnce(t *testing.T) {
	t.Parallel()
	h := newHouse(t)
	h.upload("one")
	h.upload("two")
	h.server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodDelete {
			http.Error(w, "deletion is off", http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	})
	for range 3 {
		_ = h.passIn(31 * day)
	}
	if log := h.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, "retention.uploads") || len(h.listings()) != 2 {
		t.Errorf("%v are left, and the log is: %s", h.listings(), log)
	}
	h.has("claims/idle/", "")

	h.server.Intercept(nil)
	h.must(h.passIn(31 * day))
	if left := h.listings(); len(left) > 0 {
		t.Errorf("once it allows deletion, these are left: %v", left)
	}
}
