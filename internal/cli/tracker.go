package cli

import (
	"fmt"
	"strings"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/pkg/events"
)

// tracker shows one request's updates on the board.
type tracker struct {
	session *session
	request request
	tasks   map[events.Stage]*display.Task
	// states are the last seen, since each status repeats them all.
	states map[events.Stage]api.State
}

func newTracker(s *session, r request) *tracker {
	return &tracker{session: s, request: r, tasks: map[events.Stage]*display.Task{}, states: map[events.Stage]api.State{}}
}

func (t *tracker) update(u api.Update) {
	if t.request.quiet {
		return
	}
	if u.Status != nil {
		t.status(*u.Status)
	}
	switch p := u.Progress; {
	case p == nil:
	case p.Output:
		t.session.board.Printf("%s  | %s", t.session.label(t.request.ref, string(p.Stage)), display.Clean(p.Line))
	case t.tasks[p.Stage] == nil:
	case p.Line != "":
		t.tasks[p.Stage].Detail(p.Line)
	default:
		t.tasks[p.Stage].Bytes(p.Done, p.Total)
	}
}

func (t *tracker) status(status api.Status) {
	if client.Outcome(status) == events.RequestRejected {
		return
	}
	for _, notice := range status.Notices {
		t.session.notice("Notice: " + notice)
	}
	for _, name := range events.Stages() {
		if name == events.StageBuild && t.request.ref.Kind == events.KindAttachedModel {
			continue // it has no image
		}
		t.stage(name, status)
	}
}

func (t *tracker) stage(name events.Stage, status api.Status) {
	stage, task := status.Stages[name], t.tasks[name]
	before := t.states[name]
	t.states[name] = stage.State
	open := func() *display.Task {
		if task == nil {
			task = t.session.board.Task(t.session.label(t.request.ref, string(name)))
		}
		return task
	}
	switch stage.State {
	case "", api.StatePending:
		// A stage may be pending again between two attempts; its row stays.
	case api.StateSucceeded, api.StateFailed:
		// What an earlier request finished is no news.
		earlier := task == nil && status.Request != nil && !status.Request.Changed
		if stage.State != before && !earlier {
			open().End(stageText(name, status))
		}
		delete(t.tasks, name)
	default:
		t.tasks[name] = open()
		task.State(stageText(name, status))
	}
}

func (t *tracker) close() {
	for _, task := range t.tasks {
		task.Drop()
	}
}

// stageText says in a few words where a stage stands.
func stageText(name events.Stage, status api.Status) string {
	stage := status.Stages[name]
	switch stage.State {
	case api.StateSucceeded:
		return succeededText(name, status)
	case api.StateFailed:
		return "failed: " + string(stage.Reason)
	}
	text := strings.ToLower(string(stage.State))
	if stage.Attempts > 1 {
		text += fmt.Sprintf(" (attempt %d)", stage.Attempts)
	}
	if why := because(stage.Reason, stage.Message); why != "" {
		text += ": " + why
	}
	return text
}

func succeededText(name events.Stage, status api.Status) string {
	stage := status.Stages[name]
	if name == events.StagePlan && status.Request != nil && !status.Request.Changed {
		return fmt.Sprintf("done: still revision %d", status.Revision) // the stage's times are those of the request that made it
	}
	text := "done"
	if took := stage.FinishedAt.Sub(stage.StartedAt); stage.Cached {
		text += " (cached)"
	} else if !stage.StartedAt.IsZero() && took > 0 {
		text += " in " + display.Duration(took)
	}
	switch {
	case name == events.StagePlan && len(status.Changes) > 0:
		text += fmt.Sprintf(": revision %d changes %s", status.Revision, strings.Join(status.Changes, ", "))
	case name == events.StagePlan:
		text += fmt.Sprintf(": revision %d", status.Revision)
	case name == events.StageSeed && len(status.Models) > 0:
		var files int
		var size int64
		for _, m := range status.Models {
			files, size = files+m.Files, size+m.Bytes
		}
		text += fmt.Sprintf(": %s, %s", display.Count(files, "file"), display.Bytes(size))
	}
	return text
}
