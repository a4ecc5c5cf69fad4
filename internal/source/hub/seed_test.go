package hub_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
)

func TestEngineSeedsTheCacheLayoutThroughARateLimit(t *testing.T) {
	h := hubtest.Start(t)
	commit := h.Commit("org/model", "v1", model())
	engine := transfer.Engine{Source: laidOut{open(h.Credentials(""))}}
	listing, err := engine.Resolve(t.Context(), uri+":v1")
	if err != nil {
		t.Fatal(err)
	}
	var limited atomic.Bool
	h.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/resolve/") && !limited.Swap(true) {
			hubtest.RateLimit(w, 0)
			return
		}
		next.ServeHTTP(w, r)
	})
	st, err := store.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	result, err := engine.Seed(t.Context(), st, transfer.Request{URI: uri + ":v1", Listing: listing})
	if err != nil || result.Verified != events.VerifiedChecksum || !limited.Load() {
		t.Fatalf("%+v, error %v", result, err)
	}
	tree, _ := st.Tree(result.Digest)
	for name, want := range (files{"refs/main": []byte(commit), "refs/v1": []byte(commit), "snapshots/" + commit + "/onnx/model.bin": sourcetest.Bytes(1, 50_000)}) {
		if got, err := os.ReadFile(filepath.Join(tree, "models--org--model", name)); !bytes.Equal(got, want) {
			t.Errorf("%s: %d bytes, error %v", name, len(got), err)
		}
	}
}
