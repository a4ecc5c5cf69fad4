package stage

import (
	"context"
	"encoding/json"
	"time"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Revisions is the [Handler] of a stage that works on revisions: build, seed or deploy.
type Revisions struct {
	Env   Env
	Stage events.Stage
	// Signals are the events of Slipway's own that announce its tasks.
	Signals []events.Name
	// Outside is the event by which an outside system does this stage's work, if there is one.
	Outside events.Name
	Do      func(ctx context.Context, w *Work, rev *revision.Revision) (Commit, error)
}

// Subjects implements [Handler].
func (h Revisions) Subjects() []string {
	anyone := events.Ref{Namespace: "*", Kind: "*", Name: "*"}
	var subjects []string
	for _, name := range h.Signals {
		subjects = append(subjects, anyone.Subject(name))
	}
	if h.Outside != "" {
		subjects = append(subjects, anyone.Subject(h.Outside))
	}
	return subjects
}

// Accept implements [Handler]. It drops bad events in silence, since the planner sees them too and answers.
func (h Revisions) Accept(ctx context.Context, m bus.Stored) (*Signal, error) {
	ref, name, err := events.ParseSubject(m.Subject)
	if err != nil || ref.Validate() != nil {
		return nil, nil
	}
	e, err := bus.Decode(m.Header, m.Body)
	if err != nil {
		return nil, nil
	}
	var data struct{ Revision int }
	switch own := lifecycle.IsOwnSource(e.Source()); {
	case name == h.Outside && !own:
		in, err := intake.Read(m.Subject, e, h.Env.Config.Limits.DocumentBytes)
		if err != nil {
			return nil, nil
		}
		// The result is recorded here too, so that it is there when the waiting task wakes.
		_, err = h.Env.Store.Update(ctx, func(tx *state.Tx) error {
			if _, err := in.Record(tx, state.Place{}); err == nil {
				data.Revision = tx.Service(ref).Planned
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	case name != h.Outside && own:
		_ = json.Unmarshal(e.Data(), &data) // no revision, no signal
	}
	if data.Revision <= 0 {
		return nil, nil
	}
	return &Signal{Task: lifecycle.RevisionTask(h.Stage, ref, data.Revision), EventID: e.ID()}, nil
}

// Run implements [Handler].
func (h Revisions) Run(ctx context.Context, w *Work) (Commit, error) {
	var rev *revision.Revision
	err := h.Env.Store.View(ctx, func(tx *state.Tx) error {
		if rev = tx.Revision(w.Task.ID.Ref, w.Task.ID.Revision); rev == nil {
			return errNoTask
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h.Do(ctx, w, rev)
}

// GiveUp implements [Handler].
func (Revisions) GiveUp(tx *state.Tx, task *state.Task, f *fault.Error) error {
	lifecycle.Fail(tx, task, f)
	return nil
}

// AwaitExternal returns an outside system's result for a key, or the fault of waiting for it.
func (e Env) AwaitExternal(ctx context.Context, task *state.Task, name events.Name, key string) (*state.External, error) {
	var result *state.External
	err := e.Store.View(ctx, func(tx *state.Tx) error {
		result = tx.External(task.ID.Ref, task.ID.Stage, key)
		return nil
	})
	if err != nil || result != nil {
		return result, err
	}
	left := time.Until(task.CreatedAt.Add(e.Config.ExternalTimeout))
	if left <= 0 {
		return nil, fault.Permanent(fault.ExternalTimeout,
			"no %s event with the key %q came within %s (externalTimeout); publish it to %s, then replay",
			name, key, e.Config.ExternalTimeout, task.ID.Ref.Subject(name))
	}
	// Its arrival wakes the task. Looking again covers an arrival that the broker lost.
	return nil, fault.Waiting(fault.WaitingForExternal, min(left, 30*time.Second),
		"waiting for an outside system to publish %s with the key %q", task.ID.Ref.Subject(name), key)
}
