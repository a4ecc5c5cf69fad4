package smoke

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestAsk(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/broken":
			http.Error(w, "no such layer"+strings.Repeat("é", 5000), http.StatusInternalServerError)
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/silent":
			<-r.Context().Done()
		case "/cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "token")
		default:
			fmt.Fprintf(w, "%s %s [%s] %s", r.Method, r.Host, r.Header.Get("Content-Type"), body)
		}
	}))
	defer server.Close()
	for _, c := range []struct {
		request spec.Smoke
		failure string
	}{
		{spec.Smoke{Path: "/", Expect: "GET"}, ""},
		{spec.Smoke{Path: "/", Body: `{"a":1}`, Expect: `[application/json] {"a":1}`}, ""},
		{spec.Smoke{Path: "/", Body: "1", Headers: map[string]string{"host": "iris", "content-type": "text/csv"}, Expect: "POST iris [text/csv]"}, ""},
		{spec.Smoke{Path: "/broken", Status: 500}, ""},
		{spec.Smoke{Path: "/broken"}, `status 500 and "no such layer`},
		{spec.Smoke{Path: "/", Status: 201}, "status 200, not 201"},
		{spec.Smoke{Path: "/", Expect: "setosa"}, `lacks "setosa"`},
		{spec.Smoke{Path: "/moved"}, "status 302"},
		{spec.Smoke{Path: "/cut", Expect: "token"}, "no whole answer"},
		{spec.Smoke{Path: "/silent", Timeout: &metav1.Duration{Duration: 300 * time.Millisecond}}, "rollout.smoke.timeout"},
	} {
		err := Ask(t.Context(), server.URL, c.request)
		if err == nil && c.failure == "" {
			continue
		}
		if err == nil || c.failure == "" || !strings.Contains(err.Error(), c.failure) || len(err.Error()) > 1000 ||
			fault.Of(err).Kind != fault.KindPermanent || fault.Of(err).Reason != fault.SmokeFailed {
			t.Errorf("%+v: got %v, want %q", c.request, err, c.failure)
		}
	}
	server.Close()
	if err := Ask(t.Context(), server.URL, spec.Smoke{Path: "/"}); err == nil || fault.Of(err).Kind != fault.KindTransient {
		t.Errorf("with no server: %v", err)
	}
}

func TestTheGateAsksOnceTheServerIsReady(t *testing.T) {
	var polls, asked atomic.Int32
	var ready atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ready" {
			asked.Add(1)
		} else if polls.Add(1); !ready.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	start := func(ctx context.Context, request spec.Smoke) (probe func(want int) error, ended chan error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		ended = make(chan error, 1)
		gate := Gate{Server: server.Listener.Addr().String(), ReadyPath: "/ready", Request: request, Passed: func() {}}
		go func() { ended <- gate.Run(ctx, listener) }()
		return func(want int) error {
			return Ask(ctx, "http://"+listener.Addr().String(), spec.Smoke{Path: "/", Status: int32(want)})
		}, ended
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	probe, ended := start(ctx, spec.Smoke{Path: "/predict"})
	testkit.Eventually(t, "the gate to wait", func() error {
		if polls.Load() < 2 {
			return fmt.Errorf("%d polls", polls.Load())
		}
		return probe(http.StatusServiceUnavailable)
	})
	early := asked.Load()
	ready.Store(true)
	testkit.Eventually(t, "the gate to open", func() error { return probe(http.StatusOK) })
	stop()
	if err := <-ended; err != nil || early != 0 || asked.Load() != 1 {
		t.Errorf("ended with %v, after %d requests, %d of them early", err, asked.Load(), early)
	}

	_, ended = start(t.Context(), spec.Smoke{Path: "/predict", Expect: "setosa"})
	if err := <-ended; err == nil || fault.Of(err).Reason != fault.SmokeFailed {
		t.Errorf("a wrong answer: %v", err)
	}
}
