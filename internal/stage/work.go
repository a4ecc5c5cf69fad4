package stage

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
)

const progressEvery = 100 * time.Millisecond

// Work is one attempt at a task. Its methods may be called from any goroutine.
type Work struct {
	// Task is as it stood when the attempt began.
	Task *state.Task
	// Log is the process's log; see [Work.Note] for the user's.
	Log zerolog.Logger

	bus       *bus.Bus
	stepAside func()
	deferred  []func()
	mu        sync.Mutex
	log       state.Log
	reported  time.Time
	obstacles []*fault.Error
}

func newWork(env Env, task *state.Task, stepAside func()) *Work {
	log := env.Logger(task.ID.Ref, task.ID.Revision).With().Int("attempt", task.Status.Attempts)
	if task.ID.Request != "" {
		log = log.Str("request", task.Signal.ID)
	}
	return &Work{Task: task, Log: log.Logger(), bus: env.Bus, stepAside: stepAside, log: task.Log}
}

// Note adds a line to the stage's log, which users read.
func (w *Work) Note(line string) { w.add(line, false) }

// Output is [Work.Note] for a line that a build printed, which `apply` shows as it comes.
func (w *Work) Output(line string) { w.add(line, true) }

func (w *Work) add(line string, output bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = w.log.Append(line)
	line = w.log[len(w.log)-1]
	w.Log.Debug().Msg(line)
	w.bus.Report(w.Task.ID.Ref, api.Progress{Revision: w.Task.ID.Revision, Stage: w.Task.ID.Stage, Line: line, Output: output})
}

// Notef is [Work.Note] with a format.
func (w *Work) Notef(format string, args ...any) { w.Note(fmt.Sprintf(format, args...)) }

// Progress reports bytes. It may be called as often as is convenient.
func (w *Work) Progress(done, total int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if done < total && time.Since(w.reported) < progressEvery {
		return
	}
	w.reported = time.Now()
	w.bus.Report(w.Task.ID.Ref, api.Progress{Revision: w.Task.ID.Revision, Stage: w.Task.ID.Stage, Done: done, Total: total})
}

// Stalled returns a function with which one part of the work says what holds it up,
// and with nil that nothing does. Status shows the first that is held up while the stage runs.
func (w *Work) Stalled() func(*fault.Error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	part := len(w.obstacles)
	w.obstacles = append(w.obstacles, nil)
	return func(obstacle *fault.Error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.obstacles[part] = obstacle
	}
}

// obstacle is zero if nothing is held up.
func (w *Work) obstacle() state.Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f := cmp.Or(w.obstacles...); f != nil {
		return state.Problem{Reason: f.Reason, Message: state.Clip(f.Error())}
	}
	return state.Problem{}
}

// Lines is the end of the stage's log.
func (w *Work) Lines() state.Log {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log
}

// StepAside frees the worker for another task while this one goes on. It is
// for work that only waits, such as on an origin that may never answer.
func (w *Work) StepAside() { w.stepAside() }

// Defer has f called once the attempt's result is in the record, or never will be.
func (w *Work) Defer(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deferred = append(w.deferred, f)
}

func (w *Work) close() {
	w.mu.Lock()
	deferred := w.deferred
	w.mu.Unlock()
	for _, f := range deferred {
		f()
	}
}
