package promises

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// attempt is one worker's turn at a task.
type attempt struct {
	turn
	claim string
	began time.Time
	// ended is zero if the worker may have gone on to the end of the run.
	ended time.Time
	// released means that a commit gave its claim up, and finished that this ended the task.
	released, finished bool
}

// turn names an attempt as a worker's log does.
type turn struct {
	PID               int
	Namespace, Name   string
	Revision, Attempt int
	Request           string
}

// said is a line of a worker's log.
type said struct {
	turn
	Message string
	seen    time.Time
}

func (x *index) applyTask(c Commit, key string) error {
	path := strings.TrimPrefix(key, "tasks/")
	if deleted(c, key) {
		if c.Writes["receipts/"+path] != nil && !deleted(c, "receipts/"+path) && !deleted(c, "claims/"+path) {
			x.unclaimed = append(x.unclaimed, fmt.Sprintf("commit %d finished the task %s, which no worker held", c.Revision, path))
		}
		return nil
	}
	return with(c.Writes[key], func(task state.Task) error {
		if r := x.requests[task.Signal.ID]; r != nil && task.ID.Stage == events.StagePlan {
			r.place = task.Place
		}
		if rev := x.service(task.ID.Ref).revision(task.ID.Revision); rev != nil && rev.last().Succeeded(task.ID.Stage) {
			rev.reruns++
		}
		return nil
	})
}

func (x *index) applyClaim(c Commit, key string) error {
	path := strings.TrimPrefix(key, "claims/")
	task, written := c.Writes["tasks/"+path]
	if !written {
		return nil // an owner's or a duty's, or one that has lapsed
	}
	if !deleted(c, key) {
		return with(c.Writes[key], func(holder struct{ PID int }) error {
			return with(task, func(task state.Task) error {
				a := &attempt{claim: key, began: task.UpdatedAt, turn: turn{
					PID: holder.PID, Namespace: task.ID.Ref.Namespace, Name: task.ID.Ref.Name, Revision: task.ID.Revision, Attempt: task.Status.Attempts,
				}}
				if task.ID.Stage == events.StagePlan {
					a.Request = task.Signal.ID
				}
				x.attempts = append(x.attempts, a)
				return nil
			})
		})
	}
	for i := len(x.attempts) - 1; i >= 0; i-- {
		if a := x.attempts[i]; a.claim == key {
			a.ended, a.released, a.finished = c.Seen, true, deleted(c, "tasks/"+path)
			break
		}
	}
	return nil
}

// lines returns what workers said that is one of the messages.
func (x *index) lines(messages ...string) (found []said) {
	for _, line := range x.Logs {
		for _, message := range messages {
			s := said{seen: line.Seen}
			if strings.Contains(line.Text, `"message":"`+message+`"`) && json.Unmarshal([]byte(line.Text), &s) == nil {
				found = append(found, s)
			}
		}
	}
	return found
}

// endAttempts ends those that committed nothing: when their worker let go, or else died.
func (x *index) endAttempts() {
	letGo := map[turn]time.Time{}
	for _, s := range x.lines("cancelled", "the result was not committed") {
		letGo[s.turn] = s.seen
	}
	for _, a := range x.attempts {
		if at, ok := letGo[a.turn]; a.ended.IsZero() && ok {
			a.ended = at
		} else if a.ended.IsZero() {
			a.ended = x.Exits[a.PID]
		}
	}
}

// straggling reports whether an attempt that fits began before some work was done, and may have gone on until a later time.
// Its worker could not know, so what it repeats is not held against it.
func (x *index) straggling(done, until time.Time, fits func(*attempt) bool) bool {
	for _, a := range x.attempts {
		if a.began.Before(done) && (a.ended.IsZero() || a.ended.After(until)) && fits(a) {
			return true
		}
	}
	return false
}

func resultsComeFromHolders(x *index, breach report) {
	for _, what := range x.unclaimed {
		breach("%s", what)
	}
	finished := map[turn]bool{}
	for _, a := range x.attempts {
		finished[a.turn] = finished[a.turn] || a.finished
	}
	for _, s := range x.lines("done", "gave up") {
		if !finished[s.turn] {
			breach("process %d committed attempt %d at %s/%s (revision %d, request %q) after it had lost its claim",
				s.PID, s.Attempt, s.Namespace, s.Name, s.Revision, s.Request)
		}
	}
}
