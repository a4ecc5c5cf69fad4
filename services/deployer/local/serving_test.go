package local

import (
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// wantShare checks how many of twenty requests the weights "b" answer.
func (f *fixture) wantShare(url string, want int) {
	f.Helper()
	got := 0
	for range 20 {
		if f.ask(url).Weights == "b" {
			got++
		}
	}
	if got != want {
		f.Errorf("the canary got %d of 20 requests, want %d", got, want)
	}
}

// hold opens a stream, and returns what ends it and reports whether it was whole.
func (f *fixture) hold(url string) (finish func() bool) {
	body, send := io.Pipe()
	f.Cleanup(func() { send.Close() })
	go fmt.Fprint(send, "one")
	response, err := http.Post(url+"/stream", "text/plain", body) //nolint:bodyclose // finish does
	must(0, err)
	must(io.ReadFull(response.Body, make([]byte, 3)))
	return func() bool {
		defer response.Body.Close()
		fmt.Fprint(send, "two")
		send.Close()
		rest, err := io.ReadAll(response.Body)
		return string(rest) == "two" && err == nil
	}
}

func TestCanaryHasExactlyItsShareOnceItIsReady(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 2)
	url := f.deploy(a, nil)

	f.setFault(true)
	goal := f.goal(f.revision(2, "b", 2, "UNREADY_WHILE="+f.fault), a)
	goal.Canary = 20
	f.until(goal, says("answers 503"))
	f.wantShare(url, 0)
	f.setFault(false)
	if report := f.until(goal, ready); report.Wanted != 1 {
		t.Errorf("report = %+v", report)
	}
	f.wantShare(url, 4)

	goal.Canary = 50
	f.until(goal, ready)
	f.wantShare(url, 10)
	before := f.pids(url)

	// It keeps its share while it is restarted, and while it grows.
	goal.Running.RestartedAt = time.Now()
	if report := must(f.Sync(t.Context(), goal)); report.Ready || report.Available != 1 {
		t.Errorf("report = %+v", report)
	}
	f.wantShare(url, 10)
	f.until(goal, ready)
	if after := f.pids(url); len(after) != 3 || slices.ContainsFunc(after, func(pid int) bool { return slices.Contains(before, pid) }) {
		t.Errorf("a restart turned %v into %v", before, after)
	}
	goal.Promoted = true
	must(f.Sync(t.Context(), goal))
	f.wantShare(url, 10)
	f.until(goal, ready)
	f.wantShare(url, 20)
}

func TestCanaryOfTheSameProcessesIsReadyAtOnce(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 2)
	url := f.deploy(a, nil)
	before := f.pids(url)
	goal := f.goal(f.revision(2, "a", 2), a)
	goal.Canary = 10
	if !must(f.Sync(t.Context(), goal)).Ready || !slices.Equal(f.pids(url), before) {
		t.Error("it touched the replicas")
	}
}

func TestLoadingBesideReadyReplicasIsNoProblem(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 1)
	f.deploy(a, nil)
	goal := f.goal(a, a)
	goal.Running.Scale = &revision.Scale{Replicas: 2, InPlaceOf: 1}
	if report := must(f.Sync(t.Context(), goal)); report.Ready || report.Problem != nil || report.Available != 1 || report.Wanted != 2 {
		t.Errorf("report = %+v", report)
	}
	f.until(goal, ready)
}

func TestSmokeComesBeforeAnyRequest(t *testing.T) {
	f := newFixture(t)
	smoked := func(number int, weights string) *revision.Revision {
		rev := f.revision(number, weights, 1)
		rev.Document.Spec.Rollout = &spec.Rollout{Smoke: &spec.Smoke{Path: "/", Expect: `"Weights":"good"`}}
		return rev
	}
	goal := f.goal(smoked(1, "bad"), nil)
	if report := f.until(goal, failed); report.Problem.Reason != fault.SmokeFailed || report.Available != 0 {
		t.Errorf("report = %+v", report)
	}
	f.ask(f.deploy(smoked(2, "good"), nil))
}

func TestReplaceNeverRunsTwoRevisions(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 1)
	url := f.deploy(a, nil)
	old, finish := f.ask(url), f.hold(url)

	b := f.revision(2, "b", 1)
	b.Document.Spec.Rollout = &spec.Rollout{Strategy: spec.StrategyReplace}
	f.until(f.goal(b, a), says("once the old ones have finished"))
	if !finish() {
		t.Error("the stream broke")
	}
	gone := func(old answer) func(target.Report) bool {
		return func(r target.Report) bool {
			if r.Ready && syscall.Kill(old.PID, 0) == nil {
				t.Errorf("%q still runs", old.Weights)
			}
			return r.Ready
		}
	}
	f.until(f.goal(b, a), gone(old))

	// The serving revision's own strategy is Rolling, and it must wait all the same.
	old, finish = f.ask(url), f.hold(url)
	f.until(f.goal(a, a), says("once the old ones have finished"))
	finish()
	f.until(f.goal(a, a), gone(old))
	if got := f.ask(url).Weights; got != "a" {
		t.Errorf("%q answers", got)
	}
}

func TestDrainBoundsAnOpenRequest(t *testing.T) {
	f := newFixture(t)
	a := f.revision(1, "a", 1)
	a.Document.Spec.Rollout = &spec.Rollout{Drain: &metav1.Duration{Duration: time.Millisecond}}
	url := f.deploy(a, nil)
	finish := f.hold(url)
	goal := f.goal(a, a)
	goal.Running.Stopped = true
	f.until(goal, ready)
	if finish() {
		t.Error("the stream outlived its replica")
	}
	if _, err := tryAsk(url); err == nil || !strings.HasPrefix(err.Error(), "503") {
		t.Errorf("while stopped: %v", err)
	}
}

func TestShutdownDoesNotWaitForADrain(t *testing.T) {
	f := newFixture(t)
	f.cfg.ShutdownGrace = 100 * time.Millisecond
	a := f.revision(1, "a", 1)
	a.Document.Spec.Rollout = &spec.Rollout{Drain: &metav1.Duration{Duration: time.Hour}}
	url := f.deploy(a, nil)
	old, finish := f.ask(url), f.hold(url)
	f.deploy(f.revision(2, "b", 1), a)
	f.Close()
	f.wantStopped(old)
	finish()
}

func TestGRPC(t *testing.T) {
	f := newFixture(t)
	withPath := func(number int, readyPath string) *revision.Revision {
		rev := f.revision(number, "a", 1)
		rev.Document.Spec.Protocol, rev.Document.Spec.ReadyPath = spec.ProtocolGRPC, readyPath
		return rev
	}
	f.until(f.goal(withPath(1, "/loading"), nil), says("NOT_SERVING"))
	url := must(neturl.Parse(f.deploy(withPath(2, "/"), nil)))
	// The probe is a gRPC client, and here goes through the proxy.
	if err := probeGRPC(t.Context(), must(strconv.Atoi(url.Port())), ""); err != nil {
		t.Error(err)
	}
}
