package fetchjob

import (
	"context"
	"encoding/json"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/job"
)

// Output takes what a Job says while it runs. Any function may be nil.
type Output struct {
	Note     func(string)
	Progress func(done, total int64)
	Layer    func(api.Layer)
	// Stalled is told why the pod is not starting, and nil once that has passed.
	Stalled func(*fault.Error)
}

func (o Output) note(text string) {
	if o.Note != nil && text != "" {
		o.Note(text)
	}
}

// follow returns the last line of the Job's log and, if that is a failure, its fault.
func (r *Runner) follow(ctx context.Context, live *batchv1.Job, out Output) (last api.JobLine, err error) {
	err = r.jobs.Follow(ctx, live, job.Output{Note: out.note, Stalled: out.Stalled, Line: func(text string) bool {
		var line api.JobLine
		if json.Unmarshal([]byte(text), &line) != nil {
			out.note(text) // such as a panic
			return false
		}
		out.note(line.Note)
		if out.Progress != nil && line.Total > 0 {
			out.Progress(line.Done, line.Total)
		}
		if out.Layer != nil && line.Layer != nil {
			out.Layer(*line.Layer)
		}
		last = line
		// A pod that was stopped does not know why, and its status soon will.
		return line.Failure != nil && line.Failure.Reason != fault.WorkerLost || line.Fetched != nil || line.Pinned != "" || line.Collected != nil
	}})
	switch failure := last.Failure; {
	case err != nil:
		return api.JobLine{}, err
	case failure == nil:
		return last, nil
	case failure.Permanent:
		return last, fault.Permanent(failure.Reason, "%s", failure.Message)
	default:
		passing := fault.Transient(failure.Reason, "%s", failure.Message)
		passing.After = failure.RetryAfter
		return last, passing
	}
}
