package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// goesOnWorking starts this version on what another left; see [site.play].
func goesOnWorking(t *testing.T, f fixture) {
	s := newSite(t, f.path(projectDir))
	edit := s.load(f)
	outputs, messages := read[output](f, outputsFile, edit), read[message](f, messagesFile, edit)
	s.takesHooks.Store(true)
	s.offline.Store(true)
	s.start("--scale", "seeder=0")

	t.Log("with the origin offline, the same weights answer at the same URLs")
	url := s.allAnswer(outputs[0].Values[0])

	t.Log("commands print what they did, and each request is known as a repeat")
	s.offline.Store(false)
	s.showsTheSame(outputs)
	s.knowsEveryKey(messages)
	// On another platform, the same document asks for another image.
	here := strings.Contains(string(must(os.ReadFile(f.path(recordsFile)))), runtime.GOOS+"/"+runtime.GOARCH)
	if status := s.Outcome(0, "apply", "-f", s.file("graph.yaml")); status.Revision != 1 && here {
		t.Errorf("the same document made revision %d", status.Revision)
	}

	t.Log("unfinished work finishes, and fetches only what the store lacks")
	seeder := rig.Start(t, nil, "serve", "seeder", "--config", filepath.Join(s.Dir, "generated.yaml"))
	defer seeder.Stop()
	s.sendResult("outside", "run-1")
	s.answers(s.AwaitPhase("unfinished", api.PhaseReady).URL, "two")
	s.answers(s.AwaitPhase("outside", api.PhaseReady).URL, "one")
	s.deliversTheBacklog(messages)
	s.mu.Lock()
	if got := slices.Sorted(maps.Keys(s.downloads)); !slices.Equal(got, []string{"/three/weights.txt"}) {
		t.Errorf("it fetched %v", got)
	}
	s.mu.Unlock()

	t.Log("with the origin offline again, every service can be changed")
	s.offline.Store(true)
	if status := s.Outcome(0, "rollback", "iris", "--to", "1"); status.Revision != 4 {
		t.Errorf("the rollback made revision %d", status.Revision)
	}
	s.answers(url["iris"], "one")
	if status := s.Outcome(0, "promote", "canary"); status.Phase != api.PhaseReady || status.ServingRevision != 2 {
		t.Errorf("the promotion left %+v", status)
	}
	s.answers(s.Outcome(0, "start", "stopped", "-n", "team-a").URL, "uploaded")
	s.Exits(0, "delete", "attachedmodel/seated")
	s.answers(s.AwaitPhase("attachedmodel/applicant", api.PhaseReady).URL, "two")
	again := "{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: gone}, spec: {build: {context: ./server, base: scratch}, command: [python3], replicas: 0}}"
	if status := s.Outcome(0, "apply", "-f", rig.WriteFile(t, s.file("again.yaml"), again)); status.Revision != 2 {
		t.Errorf("a deleted service came back as revision %d", status.Revision)
	}
	s.sendsEventsAlike(messages, "iris", "attachedmodel/seated")
}

// allAnswer takes what `slipway list` printed, and returns the URLs by name.
func (s *site) allAnswer(list []byte) map[string]string {
	url := map[string]string{}
	for _, status := range rig.Decode[[]api.Status](s.t, list) {
		url[status.Name] = status.URL
	}
	s.answers(url["iris"], "two")
	s.answers(url["graph"], "packed")
	s.answers(url["seated"], "uploaded")
	s.answers(url["canary"], "one")
	s.answers(url["canary"], "two")
	return url
}

func (s *site) answers(url, want string) {
	s.t.Helper()
	testkit.Eventually(s.t, url+" to answer "+want, func() error {
		req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
		if err != nil {
			s.t.Fatal(err)
		}
		if code, body, err := call(req); err != nil || body != want {
			return errors.Join(err, fmt.Errorf("%d %s", code, body))
		}
		return nil
	})
}

// showsTheSame polls, since replicas are still starting and the relay has an event to send.
func (s *site) showsTheSame(outputs []output) {
	for _, was := range outputs {
		testkit.Eventually(s.t, "slipway "+strings.Join(was.Args, " ")+" to print what it did", func() error {
			is, err := s.printed(was.Args)
			if err != nil {
				return err
			}
			// A slow start may add events.
			is = is[:min(len(is), len(was.Values))]
			return lost(facts(was.Values, was.Exact), facts(is, was.Exact))
		})
	}
}

func (s *site) knowsEveryKey(messages []message) {
	revisions := func() (all []string) {
		for _, status := range rig.Decode[[]api.Status](s.t, s.Exits(0, "list", "-A", "-o", "json").Stdout) {
			all = append(all, fmt.Sprint(status.Name, status.Revision, status.Phase))
		}
		return all
	}
	before := revisions()
	for _, m := range messages {
		if _, name, _ := events.ParseSubject(m.Subject); !name.IsRequest() {
			continue
		}
		if code, body := s.post("", m.Event); code != http.StatusAccepted {
			s.t.Errorf("a repeat of %s got %d: %s", m.Subject, code, body)
		}
		// Only a key that is known can be misused.
		e := rig.Decode[map[string]any](s.t, []byte(m.Event))
		e["data"] = map[string]bool{"other": true}
		if code, body := s.post("", must(json.Marshal(e))); !strings.Contains(body, string(fault.IDReused)) {
			s.t.Errorf("the key of %s with other data got %d: %s", m.Subject, code, body)
		}
	}
	if after := revisions(); !slices.Equal(before, after) {
		s.t.Errorf("repeats changed %v to %v", before, after)
	}
}

// deliversTheBacklog wants the events that waited in the webhook's queue, and the one that was still in the journal.
func (s *site) deliversTheBacklog(messages []message) {
	want := []string{s.Events("unfinished", events.ImageBuilt)[0].ID()}
	for _, m := range messages {
		if strings.HasSuffix(m.Subject, "."+string(events.ImageBuilt)) {
			want = append(want, rig.Decode[struct{ ID string }](s.t, []byte(m.Event)).ID)
		}
	}
	testkit.Eventually(s.t, "the webhook's backlog", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		return lost(want, s.hooked)
	})
}

// sendsEventsAlike wants each event of the services to have what all recorded ones of its type had.
func (s *site) sendsEventsAlike(messages []message, names ...string) {
	typeOf := func(e json.RawMessage) string { return rig.Decode[struct{ Type string }](s.t, []byte(e)).Type }
	always := map[string][]string{}
	for _, m := range messages {
		has := facts(m.Event, false)
		if earlier, seen := always[typeOf(m.Event)]; seen {
			has = slices.DeleteFunc(has, func(fact string) bool { return !slices.Contains(earlier, fact) })
		}
		always[typeOf(m.Event)] = has
	}
	for _, name := range names {
		printed, err := s.printed([]string{"events", name})
		check(s.t, err)
		for _, e := range printed {
			if err := lost(always[typeOf(e)], facts(e, false)); err != nil && !events.NameOf(typeOf(e)).IsRequest() {
				s.t.Errorf("%s: %v", e, err)
			}
		}
	}
}
