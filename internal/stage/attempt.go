package stage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/state"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = time.Minute
	// maxCrashes stops a task that kills its workers from killing them for ever.
	maxCrashes = 10
	// handBack bounds the last write of a worker that is shutting down.
	handBack = 2 * time.Second
	// atOnce asks for a message again with no delay to speak of.
	atOnce       = time.Millisecond
	saveLogEvery = 2 * time.Second
)

var (
	errNoTask     = errors.New("the task is finished or cancelled")
	errBackingOff = errors.New("the task is backing off")
)

// process makes one attempt at a task. It returns how long until its signal
// should come again, or 0 if the signal is spent.
func (l *loop) process(ctx context.Context, signal Signal, stepAside func()) (again time.Duration) {
	var task *state.Task
	var receipt *state.Receipt
	claim, err := l.Store.ClaimTask(ctx, signal.Task, func(tx *state.Tx) error {
		if task = tx.Task(signal.Task); task == nil {
			receipt = tx.Receipt(signal.Task)
			return errNoTask
		}
		if tx.Now.Before(task.NotBefore) {
			return errBackingOff
		}
		begin(tx, task)
		return nil
	})
	switch {
	case errors.Is(err, errNoTask):
		if receipt != nil && receipt.SignalID == signal.EventID && receipt.Answer != nil {
			if l.Bus.Publish(ctx, *receipt.Answer) != nil {
				return retryPause
			}
		}
		return 0
	case errors.Is(err, errBackingOff):
		return max(time.Until(task.NotBefore), atOnce)
	case errors.Is(err, state.ErrClaimed):
		return retryPause
	case err != nil:
		l.warn(ctx, err, "cannot claim a task")
		return retryPause
	}

	return l.attempt(ctx, claim, task, stepAside)
}

// attempt runs a task that has been claimed, and returns as process does.
func (l *loop) attempt(ctx context.Context, claim *state.Claim, task *state.Task, stepAside func()) time.Duration {
	began, req := time.Now(), requestOf(task)
	free := l.crew.hold(task)
	defer free()
	work := newWork(l.Env, task, func() { free(); stepAside() })
	defer work.close()
	work.Log = work.Log.With().Str(traceField, req.TraceID()).Logger()
	commit, err := l.run(ctx, claim, work)
	end, again, err := l.settle(ctx, claim, work, commit, err)
	if err != nil {
		go claim.Release()
		if errors.Is(err, errNoTask) {
			work.Log.Info().Msg("cancelled")
			end, again = ending{result: metrics.Cancelled}, 0
		} else {
			work.Log.Warn().Err(err).Msg("the result was not committed")
			end, again = ending{metrics.Lost, fault.Transient(fault.WorkerLost, "the result was not committed: %w", err)}, retryPause
		}
	}
	reportAttempt(req, task, began, end)
	return again
}

// begin counts the attempt before it runs, so that one which ends in a crash counts too.
func begin(tx *state.Tx, task *state.Task) {
	if task.Status.State == api.StateRunning {
		task.Crashes++
		task.Log = task.Log.Append(fmt.Sprintf("the worker of attempt %d was lost", task.Status.Attempts))
	}
	task.Status.State = api.StateRunning
	task.Status.Attempts++
	if task.Status.StartedAt.IsZero() {
		task.Status.StartedAt = tx.Now
	}
	tx.PutTask(task)
}

// run calls the handler, and stops it if the lease is lost or the task cancelled.
func (l *loop) run(ctx context.Context, claim *state.Claim, work *Work) (commit Commit, err error) {
	if work.Task.Crashes >= maxCrashes {
		return nil, fault.Permanent(fault.WorkerLost,
			"%d workers in a row died during this work; see whether they ran out of memory, then replay", work.Task.Crashes)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(l.awaitCancellation(ctx, claim, work.Task.ID)) }()
	go l.saveLog(ctx, claim, work)
	defer func() {
		if r := recover(); r != nil {
			work.Log.Error().Str("stack", string(debug.Stack())).Msgf("panic: %v", r)
			commit, err = nil, fault.Permanent(fault.InternalError, "Slipway has a bug here (%v); its log has the details", r)
		}
	}()
	err = l.Scope.Within(ctx, work.Task.ID.Ref.Namespace, func(ctx context.Context) (err error) {
		commit, err = l.handler.Run(ctx, work)
		return err
	})
	return commit, err
}

// saveLog lets `slipway logs` show what a long run has said so far, and `slipway status` why its Job does not start.
func (l *loop) saveLog(ctx context.Context, claim *state.Claim, work *Work) {
	var shown state.Problem
	for saved := work.Task.Log; Sleep(ctx, saveLogEvery); {
		lines, obstacle := work.Lines(), work.obstacle()
		if (!slices.Equal(lines, saved) || obstacle != shown) && l.Commit(ctx, func(tx *state.Tx) error {
			if task := tx.Task(work.Task.ID); task != nil {
				task.Log = lines
				if obstacle != shown {
					task.Status.Reason, task.Status.Message = obstacle.Reason, obstacle.Message
				}
				tx.PutTask(task)
			}
			return tx.Fence(claim)
		}) == nil {
			saved, shown = lines, obstacle
		}
	}
}

// Unwanted reports whether a run's context ended because its task was
// superseded or deleted, so that no other worker will take the work up.
func Unwanted(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errNoTask) }

// awaitCancellation returns why the run must stop.
func (l *loop) awaitCancellation(ctx context.Context, claim *state.Claim, id state.TaskID) error {
	// Most runs are over before a watch would be in place.
	if !Sleep(ctx, 50*time.Millisecond) {
		return nil
	}
	for changes := l.Store.WatchTask(ctx, id); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-claim.Lost():
			return state.ErrFenced
		case <-changes:
		}
		err := l.Store.View(ctx, func(tx *state.Tx) error {
			if tx.PrefetchTask(id); tx.Task(id) == nil {
				return errNoTask
			}
			return tx.Fence(claim)
		})
		if errors.Is(err, errNoTask) || errors.Is(err, state.ErrFenced) {
			return err
		}
	}
}

// settle records how a run ended, and gives up the claim in the same transaction.
func (l *loop) settle(ctx context.Context, claim *state.Claim, work *Work, commit Commit, runErr error) (_ ending, again time.Duration, err error) {
	if claim.IsLost() {
		return ending{}, 0, state.ErrFenced
	}
	if ctx.Err() != nil {
		if runErr != nil {
			runErr = fault.Waiting(fault.WorkerLost, atOnce, "its worker was shut down; another will go on")
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), handBack)
		defer cancel()
	}
	if runErr == nil {
		if runErr = l.finish(ctx, claim, work, commit); runErr == nil {
			work.Log.Info().Msg("done")
			return ending{result: metrics.Succeeded}, 0, nil
		}
	}
	f := fault.Of(runErr)
	if f.Kind == fault.KindPermanent || f.Kind == fault.KindTransient && l.budgetSpent(work.Task) {
		runErr = l.finish(ctx, claim, work, func(tx *state.Tx, task *state.Task) error { return l.handler.GiveUp(tx, task, f) })
		if runErr == nil {
			work.Log.Warn().Str("reason", string(f.Reason)).Err(f).Msg("gave up")
			return ending{metrics.Failed, f}, 0, nil
		}
		f = fault.Of(runErr)
	}
	err = l.fenced(ctx, claim, work, func(tx *state.Tx, task *state.Task) error {
		again = l.postpone(tx, task, f)
		return nil
	})
	if f.Kind == fault.KindWaiting {
		return ending{metrics.Waiting, f}, again, err
	}
	if err == nil {
		work.Log.Warn().Str("reason", string(f.Reason)).Err(f).Stringer("retryIn", again).Msg("the attempt failed")
	}
	return ending{metrics.Retrying, f}, again, err
}

func (l *loop) finish(ctx context.Context, claim *state.Claim, work *Work, commit Commit) error {
	return l.fenced(ctx, claim, work, func(tx *state.Tx, task *state.Task) error {
		if err := commit(tx, task); err != nil {
			return err
		}
		tx.CompleteTask(task)
		return nil
	})
}

// fenced commits only while the claim is held and the task is wanted. It rides
// out a failing etcd rather than throw the work away: if a try did go through,
// the claim went with it, so the next one cannot commit a second time.
func (l *loop) fenced(ctx context.Context, claim *state.Claim, work *Work, commit Commit) error {
	for {
		err := l.Commit(ctx, func(tx *state.Tx) error {
			tx.PrefetchWork(work.Task.ID)
			if err := tx.Fence(claim); err != nil {
				return err
			}
			task := tx.Task(work.Task.ID)
			if task == nil {
				return errNoTask
			}
			task.Log = work.Lines()
			tx.Release(claim)
			return commit(tx, task)
		})
		if err == nil || fault.Of(err).Reason != fault.Unavailable || claim.IsLost() || !Sleep(ctx, retryPause/4) {
			return err
		}
		work.Log.Warn().Err(err).Msg("cannot commit yet")
	}
}

func (l *loop) budgetSpent(task *state.Task) bool {
	if task.FailingSince.IsZero() {
		return l.Config.RetryFor < atOnce
	}
	return time.Since(task.FailingSince) >= l.Config.RetryFor
}

// postpone puts a task back, and returns when to try it again.
func (l *loop) postpone(tx *state.Tx, task *state.Task, f *fault.Error) time.Duration {
	defer tx.PutTask(task)
	task.Status.State, task.Status.Reason, task.Status.Message = api.StateWaiting, f.Reason, state.Clip(f.Error())
	task.Crashes = 0
	if f.Kind == fault.KindWaiting {
		task.Status.Attempts--
		task.FailingSince = time.Time{} // waiting spends none of the budget
		// NotBefore stays as it is, so that whatever it waits for can wake it sooner.
		return max(f.After, atOnce)
	}
	if task.FailingSince.IsZero() {
		task.FailingSince = tx.Now
	}
	delay := min(firstBackoff<<min(task.Failures, 16), maxBackoff)
	delay -= rand.N(delay / 4) // so that tasks which failed together do not retry together
	delay = max(delay, f.After)
	if left := task.FailingSince.Add(l.Config.RetryFor).Sub(tx.Now); left > 0 {
		delay = min(delay, left) // the last attempt comes as the budget ends
	}
	task.Failures++
	task.NotBefore = tx.Now.Add(delay)
	task.Log = task.Log.Append(fmt.Sprintf("attempt %d failed: %s", task.Status.Attempts, f))
	return delay
}
