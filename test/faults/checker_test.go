//go:build e2e && linux

package faults

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

type history = promises.History

// forgeries each make a true history, of one service that was made and then changed, into one that breaks a promise.
// Their keys are words of the violation that must be found.
var forgeries = map[string]func(*history){
	"no server of it was ready between": func(h *history) { h.Replicas[1].Up = time.Now() },
	"is crashing, and was called Ready": func(h *history) { h.Requests[1].Wants.Flaw = promises.Crashing },
	"was told that revision 1 is Ready": func(h *history) { rewrite(h, "requests/", `"revision":2`, `"revision":1`) },
	"changed after it was planned":      func(h *history) { again(h, "revisions/", -1, `"listing":"sha256:`, `"listing":"sha256:0`) },
	"its origin did not hold":           func(h *history) { h.Versions[1].Digest = "sha256:other" },
	"which is no revision":              func(h *history) { h.Replicas[0].Weights = h.Replicas[1].Weights },
	"changed after it had succeeded":    func(h *history) { again(h, "revisions/", -1, `"attempts":1`, `"attempts":2`) },
	"a task for a stage that had":       func(h *history) { again(h, "tasks/build/", -1, "", "") },
	"more than one image-built":         func(h *history) { resend(h, events.ImageBuilt, events.ImageBuilt) },
	"and also in request-superseded":    func(h *history) { resend(h, events.ServiceReady, events.RequestSuperseded) },
	"were fetched for team-1 again":     func(h *history) { h.Downloads[0].Began = time.Now() },
	"was pushed for": func(h *history) {
		h.Uploads = append(h.Uploads, promises.Upload{Ref: h.Uploads[0].Ref, Digest: h.Uploads[0].Digest, Began: time.Now()})
	},
	"was started more often": func(h *history) { h.OnCluster, h.Replicas = true, append(h.Replicas, h.Replicas[0]) },
	"accepted, and is not in the record": func(h *history) {
		h.Requests = append(h.Requests, promises.Request{ID: "lost", Accepted: time.Now()})
	},
	"has no outcome":                        func(h *history) { again(h, "requests/", 0, "", "") },
	"service-ready, which is not in the st": func(h *history) { drop(h, events.ServiceReady) },
	"models-seeded is not in the stream":    func(h *history) { drop(h, events.ModelsSeeded) },
	"is still in the record":                func(h *history) { again(h, "outbox/", 0, "", "") },
	"has not failed; revision 1 serves":     func(h *history) { again(h, "services/", -1, `"serving":2`, `"serving":1`) },
	"is placed after it":                    func(h *history) { h.Requests[0].Sent = time.Now() },
	"was made after revision 1":             func(h *history) { rewrite(h, "tasks/plan/", `"sequence":1}`, `"sequence":99}`) },
	"no later request took effect":          func(h *history) { rewrite(h, "requests/", `"service-ready"`, `"request-superseded"`) },
	"took the record of":                    func(h *history) { again(h, "services/", 0, "", "") },
	"was written for the goal": func(h *history) {
		h.Stamps = []promises.Stamp{{Order: revision.Order{Newest: 2}}, {Order: revision.Order{Newest: 1}}}
	},
	"no sound revision from 2 on": func(h *history) {
		h.Answers = append(h.Answers, promises.Answer{Ref: h.Requests[0].Ref, Asked: time.Now(), Self: h.Replicas[0].Self})
	},
	"after it had lost its claim": func(h *history) {
		for i, line := range h.Logs {
			h.Logs[i].Text = strings.Replace(line.Text, `"pid":`, `"pid":9`, 1)
		}
	},
	"which no worker held":      func(h *history) { rewrite(h, "claims/seed/", "", "") },
	"while no deployer owned":   func(h *history) { rewrite(h, "claims/owners/", "", "") },
	"was left with no server":   func(h *history) { h.OnCluster, h.Replicas[0].Down = true, h.Replicas[1].Up },
	"should serve, and these r": func(h *history) { h.Replicas[0].Down = time.Time{} },
	"and the last answer is":    func(h *history) { h.Answers = append(h.Answers, promises.Answer{Ref: h.Requests[0].Ref}) },
	"is sound, and was rejected": func(h *history) {
		rewrite(h, "requests/", `"service-ready"`, `"request-rejected"`)
	},
	"stage seed of revision 2 of team-1/modelservice/svc-0 failed": func(h *history) { again(h, "revisions/", -1, `"Succeeded"`, `"Failed"`) },
	"said: panic: ":                  func(h *history) { h.Logs[0].Text = "panic: oh" },
	"signature of a URL is in the l": func(h *history) { h.Logs[0].Text += secrets[urlSignature] },
	"the origin's token is in the r": func(h *history) { again(h, "logs/", 0, "]", `,"`+secrets[originToken]+`"]`) },
	"password is in a pod": func(h *history) {
		h.Outputs = []promises.Output{{Name: "a pod", Text: base64.StdEncoding.EncodeToString([]byte("user:" + secrets[registryPassword]))}}
	},
}

func TestTheCheckerFindsEachBreach(t *testing.T) {
	t.Parallel()
	s := newSite(t, layout{size: 1}, newOnHost)
	for _, name := range events.Stages() {
		s.addWorker(name, s.direct, s.direct)
	}
	s.awaitStarted()
	sc := newScript(s, 1, 1, 1)
	for range 2 {
		s.client.send(t.Context(), sc.renew(sc.tenants[0]))()
		s.rest()
	}
	holds(t, s.judge(sc))
	var truth []byte
	s.journal.write(func(h *history) { truth = must(json.Marshal(h)) })
	for words, forge := range forgeries {
		var h history
		must(0, json.Unmarshal(truth, &h))
		forge(&h)
		if found := must(promises.Check(&h)); !strings.Contains(fmt.Sprint(found), words) {
			t.Errorf("%q is not among the violations: %q", words, found)
		}
	}
}

// rewrite changes every value under a prefix. With nothing to replace, it takes those keys out.
func rewrite(h *history, prefix, old, with string) {
	for _, c := range h.Commits {
		for key, value := range c.Writes {
			if strings.HasPrefix(key, prefix) && old == "" {
				delete(c.Writes, key)
			} else if strings.HasPrefix(key, prefix) {
				c.Writes[key] = bytes.ReplaceAll(value, []byte(old), []byte(with))
			}
		}
	}
}

// again adds a commit that repeats the first (0) or the last (-1) value under a prefix, with a replacement.
func again(h *history, prefix string, which int, old, with string) {
	var puts []map[string]json.RawMessage
	for _, c := range h.Commits {
		for key, value := range c.Writes {
			if strings.HasPrefix(key, prefix) && string(value) != "null" {
				puts = append(puts, map[string]json.RawMessage{key: bytes.ReplaceAll(value, []byte(old), []byte(with))})
			}
		}
	}
	h.Commits = append(h.Commits, promises.Commit{Revision: 1 << 30, Seen: time.Now(), Writes: puts[(len(puts)+which)%len(puts)]})
}

func named(name events.Name) func(promises.Event) bool {
	return func(e promises.Event) bool { return strings.HasSuffix(e.Subject, "."+string(name)) }
}

func drop(h *history, name events.Name) { h.Events = slices.DeleteFunc(h.Events, named(name)) }

// resend adds a copy of an event, with another id.
func resend(h *history, name, as events.Name) {
	e := h.Events[slices.IndexFunc(h.Events, named(name))]
	h.Events = append(h.Events, promises.Event{
		Subject: strings.Replace(e.Subject, string(name), string(as), 1), Body: bytes.Replace(e.Body, []byte(`"id":"`), []byte(`"id":"another-`), 1),
	})
}
