package auth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/slipway-ml/slipway/internal/fault"
)

// reviewer stands in for an API server that can go away, with a clock that stands still. It takes the tokens that begin with "good".
type reviewer struct {
	*clusterTokens
	t            *testing.T
	clock        time.Time
	log          strings.Builder
	asked        atomic.Int32
	down, denies atomic.Bool
}

func newReviewer(t *testing.T) *reviewer {
	r := &reviewer{t: t, clock: time.Now()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.asked.Add(1)
		var review struct {
			Kind string
			Spec struct{ Token string }
		}
		if json.NewDecoder(req.Body).Decode(&review) != nil || r.down.Load() {
			http.Error(w, "away", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "v1", "kind": %q, "status": {"authenticated": %t, "user": {"username": "ann"}, "allowed": %t}}`,
			review.Kind, strings.HasPrefix(review.Spec.Token, "good"), !r.denies.Load())
	}))
	t.Cleanup(server.Close)
	r.clusterTokens = newClusterTokens(dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL, QPS: -1}), zerolog.New(&r.log))
	r.now = func() time.Time { return r.clock }
	return r
}

// try is "" for a token that may get in the namespace.
func (r *reviewer) try(token, peer, namespace string) fault.Reason {
	caller, err := r.identify(r.t.Context(), token, peer)
	if err == nil {
		err = caller.May(r.t.Context(), Get, namespace)
	}
	if err == nil {
		return ""
	}
	return fault.Of(err).Reason
}

func (r *reviewer) expect(token, namespace string, want fault.Reason, asked int32) {
	r.t.Helper()
	if got := r.try(token, "peer", namespace); got != want || r.asked.Load() != asked {
		r.t.Errorf("%s in %s: got %q after %d reviews, want %q after %d", token, namespace, got, r.asked.Load(), want, asked)
	}
}

func TestTheClustersWordIsKeptBrieflyAndAnOutageAllowsNothing(t *testing.T) {
	r := newReviewer(t)
	r.expect("good-token", "a", "", 2)
	r.expect("junk-token", "a", fault.Unauthorized, 3)
	r.expect("junk-token", "a", fault.Unauthorized, 3)
	r.denies.Store(true)
	r.expect("good-token", "a", "", 3)
	r.expect("good-token", "b", fault.Forbidden, 4)
	r.expect("good-other", "a", fault.Forbidden, 6)
	r.clock = r.clock.Add(remembered)
	r.expect("good-token", "a", fault.Forbidden, 8)

	r.denies.Store(false)
	r.down.Store(true)
	r.expect("good-token", "c", fault.ClusterUnavailable, 9)
	r.clock = r.clock.Add(remembered)
	r.expect("good-token", "a", fault.ClusterUnavailable, 10)
	r.down.Store(false)
	r.expect("good-token", "a", "", 12)
	if log := r.log.String(); !strings.Contains(log, "TokenReview") || strings.Contains(log, "-token") {
		t.Errorf("the log is to have the outage, and no token:\n%s", log)
	}
}

func TestJunkNeitherFloodsTheClusterNorLocksOutAUser(t *testing.T) {
	r := newReviewer(t)
	r.expect("good-token", "a", "", 2)
	r.clock = r.clock.Add(remembered)
	for i := range 2 * cacheSize {
		r.try(fmt.Sprint("junk-", i), "peer", "a")
	}
	r.expect("one-more", "a", fault.RateLimited, 2+5*peerReviews)
	if reason := r.try("good-newcomer", "another peer", "a"); reason != "" {
		t.Errorf("one peer's junk has another refused as %s", reason)
	}
	for i := range 2 * cacheSize {
		r.try(fmt.Sprint("more-junk-", i), fmt.Sprint(i), "a")
	}
	r.expect("good-token", "a", "", 2+5*totalReviews+1+2)

	for i := range 10 * userReviews {
		r.try("good-token", "peer", fmt.Sprint(i))
	}
	r.expect("good-token", "b", fault.RateLimited, 2+5*totalReviews+1+1+5*userReviews)
}
