package system

import (
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func (y *yard) awaitFailedAndBuilt(name string) api.Status {
	y.t.Helper()
	return y.Await(name, "to be failed and built", func(s api.Status) bool {
		return s.Phase == api.PhaseFailed && s.Stages[events.StageBuild].State == api.StateSucceeded
	})
}

func TestReplayAfterAnOutageBuildsNothingAgain(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "100ms")
	y.origin.Set(rig.DownloadsFail)
	result := y.Exits(1, "apply", "-f", y.file(y.doc("iris", "back")))
	for _, want := range []string{"seed", string(fault.SourceUnavailable), "503", "attempt 1 failed", "slipway replay iris"} {
		if !strings.Contains(result.Stderr, want) {
			t.Errorf("the failure does not mention %q:\n%s", want, result)
		}
	}
	failed := y.awaitFailedAndBuilt("iris")
	if seed := failed.Stages[events.StageSeed]; seed.Attempts < 2 || seed.Reason != fault.SourceUnavailable {
		t.Errorf("seed is %+v, want it retried", seed)
	}
	y.Exits(2, "replay", "iris", "--stage", "build")
	y.Exits(1, "replay", "iris")

	y.origin.Set(rig.Healthy)
	ready := y.Outcome(0, "replay", "iris")
	rig.Answers(t, ready.URL, "back")
	if ready.Revision != 1 || ready.Stages[events.StageBuild] != failed.Stages[events.StageBuild] || len(y.Events("iris", events.ImageBuilt)) != 1 {
		t.Errorf("the replay made revision %d, and its build went from %+v to %+v",
			ready.Revision, failed.Stages[events.StageBuild], ready.Stages[events.StageBuild])
	}
	if again := y.Outcome(0, "replay", "iris"); again.Stages[events.StageSeed] != ready.Stages[events.StageSeed] {
		t.Errorf("a replay with nothing failed ran seed again")
	}
}

func TestAFailedRevisionRunsAgainUnderItsOwnNumber(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "0s")
	for name, outage := range map[string]struct {
		fault rig.OriginFault
		stage events.Stage
	}{"unpinned": {rig.Off, events.StagePlan}, "unseeded": {rig.DownloadsFail, events.StageSeed}} {
		for _, how := range []string{"replay", "apply"} {
			doc := y.doc(name+"-"+how, name+how)
			y.origin.Set(outage.fault)
			if status := y.apply(1, doc); status.Revision != 1 || status.Stages[outage.stage].Reason != fault.SourceUnavailable {
				t.Fatalf("%s: the outage ended in %+v", name, status)
			}
			y.origin.Set(rig.Healthy)
			again := map[string][]string{"replay": {"replay", doc.Metadata.Name}, "apply": {"apply", "-f", y.file(doc)}}[how]
			status := y.Outcome(0, again...)
			rig.Answers(t, status.URL, name+how)
			if status.Revision != 1 || status.Stages[outage.stage].Attempts != 2 {
				t.Errorf("%s of %s gave revision %d with %+v", how, name, status.Revision, status.Stages)
			}
		}
	}
}

func TestReplayOfOneOfTwoFailedStagesStillEnds(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "0s", "--config", rig.WriteFile(t, t.TempDir()+"/config.yaml", "externalTimeout: 1ms"))
	doc := y.doc("iris", "half")
	doc.Spec.Build = &spec.Build{External: "never"}
	y.origin.Set(rig.DownloadsFail)
	y.apply(1, doc)
	y.Await("iris", "to fail twice", func(s api.Status) bool {
		return s.Stages[events.StageBuild].State == api.StateFailed && s.Stages[events.StageSeed].State == api.StateFailed
	})
	y.origin.Set(rig.Healthy)
	status := y.Outcome(1, "replay", "iris", "--stage", "seed")
	if status.Reason != fault.ExternalTimeout || status.Stages[events.StageSeed].State != api.StateSucceeded {
		t.Errorf("it ended in %+v", status)
	}
}

func TestReplayFailedMendsTwentyServices(t *testing.T) {
	t.Parallel()
	y := newYard(t, "--retry-for", "0s")
	healthy := y.apply(0, y.doc("healthy", "healthy"))
	names, docs := y.fleet(20)
	y.origin.Set(rig.DownloadsFail)
	y.Exits(1, "apply", "-f", y.file(docs...))
	for _, name := range names {
		y.awaitFailedAndBuilt(name)
	}

	y.origin.Set(rig.Healthy)
	y.Exits(0, "replay", "--failed", "--dry-run")
	if phase := y.Status("s0").Phase; phase != api.PhaseFailed {
		t.Fatalf("a dry run left s0 %s", phase)
	}
	printed := strings.Fields(y.Exits(0, "replay", "--failed").Stdout)
	for _, name := range names {
		status := y.Status(name)
		rig.Answers(t, status.URL, name)
		if status.Phase != api.PhaseReady || status.Revision != 1 || status.Stages[events.StageBuild].Attempts != 1 {
			t.Errorf("%s is %+v", name, status)
		}
		if !slices.ContainsFunc(printed, func(word string) bool { return strings.TrimSuffix(word, ":") == name }) {
			t.Errorf("the outcome of %s is not among %v", name, printed)
		}
	}
	if n := len(y.Events("healthy", events.RequestReplayed)); n != 0 || y.Status("healthy").ReadyAt != healthy.ReadyAt {
		t.Errorf("the healthy service was replayed")
	}
}
