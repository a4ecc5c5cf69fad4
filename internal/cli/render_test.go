package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type stages = map[events.Stage]api.Stage

func TestProgressPrintsEachChangeOnce(t *testing.T) {
	var errs strings.Builder
	s := (&app{terminal: &errs}).open(new(client.Client))
	track := newTracker(s, request{named: named{ref: events.ModelService("default", "iris")}})
	done, running := api.Stage{State: api.StateSucceeded}, api.Stage{State: api.StateRunning, Attempts: 1}
	cached := api.Stage{State: api.StateSucceeded, Cached: true}
	retrying := api.Stage{State: api.StateRunning, Attempts: 2, Reason: fault.SourceUnavailable, Message: "it said \x1b[2Jno\a"}
	for _, now := range []stages{
		{"plan": done, "build": running, "seed": running},
		{"plan": done, "build": running, "seed": running},
		{"plan": done, "build": cached, "seed": retrying},
		{"plan": done, "build": cached, "seed": done, "deploy": running},
	} {
		track.update(api.Update{Status: &api.Status{
			Revision: 2, Stages: now, Notices: []string{"nothing is isolated"}, Request: &api.Request{Changed: true},
			Models: []events.Model{{Files: 3, Bytes: 2048}},
		}})
	}
	track.close()
	s.close()
	want := `Notice: nothing is isolated
iris  plan    done: revision 2
iris  build   running
iris  seed    running
iris  build   done (cached)
iris  seed    running (attempt 2): SourceUnavailable: it said no
iris  seed    done: 3 files, 2.0 KiB
iris  deploy  running
`
	if errs.String() != want {
		t.Errorf("got:\n%swant:\n%s", errs.String(), want)
	}
}

func TestARequestThatMakesNoRevisionClaimsNoneOfItsPlanning(t *testing.T) {
	began := time.Now()
	status := api.Status{
		Revision: 2, Changes: []string{"env"}, Request: &api.Request{},
		Stages: stages{"plan": {State: api.StateSucceeded, StartedAt: began, FinishedAt: began.Add(time.Minute)}},
	}
	if got := stageText(events.StagePlan, status); got != "done: still revision 2" {
		t.Errorf("it says %q", got)
	}
}

func failed(reason fault.Reason) api.Status {
	return api.Status{
		Namespace: "team-a", Kind: "ModelService", Name: "iris", Revision: 3, ServingRevision: 2, URL: "http://iris.example.com",
		Phase: api.PhaseFailed, Reason: reason,
		Stages: stages{"build": {State: api.StateSucceeded}, "seed": {State: api.StateFailed, Attempts: 3, Reason: reason, Message: "the cause"}},
	}
}

func TestFailureSaysWhatToRunNext(t *testing.T) {
	got := new(app).failureText(failed(fault.SourceUnavailable), map[events.Stage][]string{"seed": {"first", "second"}}, "iris.yaml")
	want := `Error: team-a/iris: revision 3 failed
  Stage:   seed, after 3 attempts
  Reason:  SourceUnavailable
  Cause:   the cause
  Log:     first
           second
  Serving: revision 2 still serves at http://iris.example.com
  Next:    once the cause has passed, run: slipway replay iris -n team-a`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}

	got = (&app{connectFlags: connectFlags{server: "https://slipway.example.com"}}).failureText(failed(fault.InvalidArchive), nil, "my iris.yaml")
	contains(t, got, "fix the document", "slipway apply -f 'my iris.yaml' -n team-a --server https://slipway.example.com")
	if strings.Contains(got, "replay") {
		t.Errorf("a replay cannot help:\n%s", got)
	}
}

func TestReplayFailedSelects(t *testing.T) {
	now := time.Now()
	status := failed(fault.SourceUnavailable)
	status.FailedAt = now.Add(-time.Hour)
	for _, c := range []struct {
		options replayOptions
		want    bool
	}{
		{replayOptions{}, true},
		{replayOptions{since: 2 * time.Hour, reason: "sourceunavailable", stage: stageFlag{"seed"}}, true},
		{replayOptions{since: time.Minute}, false},
		{replayOptions{reason: "CrashLoop"}, false},
		{replayOptions{stage: stageFlag{"build"}}, false},
	} {
		if got := c.options.selects(status, now); got != c.want {
			t.Errorf("%+v selects: %t", c.options, got)
		}
	}
}

func TestSetRemovesWhatItsValuesClashWith(t *testing.T) {
	base, err := spec.Parse([]byte(`{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: iris}, spec: {
		build: {external: abc}, env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}],
		models: [{name: w, uri: "https://example.com/1", unpack: true, sha256: `+strings.Repeat("a", 64)+`}, {name: x, external: abc}]}}`), spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	p, err := newPatch("example.com/iris:2", []string{"w=https://example.com/2?a=b", "x=https://example.com/3"}, []string{"A=1,b=2"})
	if err != nil {
		t.Fatal(err)
	}
	data, _ := json.Marshal(p)
	parsed, err := spec.ParsePatch(data, spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	patched, err := parsed.Apply(spec.Document{Service: &base[0]}, spec.Options{})
	if err != nil {
		t.Fatal(err)
	}
	want := `{"image":"example.com/iris:2","env":[{"name":"A","value":"1,b=2"}],` +
		`"models":[{"name":"w","uri":"https://example.com/2?a=b","unpack":true},{"name":"x","uri":"https://example.com/3"}]}`
	if got, _ := json.Marshal(patched.Service.Spec); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
