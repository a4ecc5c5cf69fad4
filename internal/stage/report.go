package stage

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/metrics"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/tracing"
	"github.com/slipway-ml/slipway/pkg/events"
)

// traceField is the log's name for a request's trace.
const traceField = "traceId"

// ending is how an attempt ended, and why if it did not succeed.
type ending struct {
	result metrics.Result
	fault  *fault.Error
}

// requestOf reads from a task's signal which request it works for.
func requestOf(task *state.Task) tracing.Request {
	var e struct{ ID, Source, RequestID, RequestSource, TraceParent string }
	_ = json.Unmarshal(task.Signal.Event, &e) // Slipway wrote it
	return tracing.Request{Ref: task.ID.Ref, Cause: revision.Cause{
		ID: cmp.Or(e.RequestID, state.Clip(e.ID)), Source: cmp.Or(e.RequestSource, state.Clip(e.Source)), TraceParent: e.TraceParent,
	}}
}

// reportAttempt counts and traces one attempt.
func reportAttempt(req tracing.Request, task *state.Task, began time.Time, end ending) {
	span := tracing.Span{Name: string(task.ID.Stage), Start: began, Revision: task.ID.Revision, Attempt: task.Status.Attempts, Result: string(end.result)}
	if end.fault != nil {
		span.Reason = end.fault.Reason
		if end.result != metrics.Waiting {
			span.Error = state.Clip(end.fault.Error())
		}
	}
	metrics.Attempted(task.ID.Stage, end.result, span.Reason)
	// Work that waits looks again and again, which would swamp its trace.
	if end.result != metrics.Waiting || span.Reason != task.Status.Reason {
		tracing.Part(req, span)
	}
}

// reportCommit counts and traces what a transaction has ended.
func (e Env) reportCommit(ended state.Endings, sent []state.Message) {
	for _, stage := range ended.Stages {
		result := metrics.Succeeded
		if stage.State == api.StateFailed {
			result = metrics.Failed
		}
		metrics.StageEnded(stage.Name, result, stage.Reason)
		if !stage.Held {
			metrics.StageTook(stage.Name, result, stage.FinishedAt.Sub(stage.StartedAt))
		}
	}
	for _, req := range ended.Requests {
		e.reportOutcome(req)
	}
	for _, m := range sent {
		if _, name, _ := events.ParseSubject(m.Subject); name == events.RequestRejected && len(ended.Requests) == 0 {
			metrics.TurnedAway()
		}
	}
}

func (e Env) reportOutcome(ended state.EndedRequest) {
	req, status := tracing.Request{Ref: ended.Ref, Cause: ended.Cause}, ended.Outcome
	outcome := status.Request.Outcome
	metrics.Answered(outcome, time.Since(ended.AcceptedAt))
	log := e.Logger(ended.Ref, ended.Revision)
	log.Info().Str("request", ended.Cause.ID).Str("outcome", string(outcome)).Str(traceField, req.TraceID()).Msg("answered")

	span := tracing.Span{Name: "rollout", Start: ended.RolloutSince, Revision: ended.Revision, Result: string(outcome), Reason: status.Reason}
	if outcome == events.StageFailed || outcome == events.RequestRejected {
		span.Error = status.Message
	}
	if !span.Start.IsZero() {
		tracing.Part(req, span)
	}
	span.Name, span.Start = string(ended.Event), ended.AcceptedAt
	tracing.Whole(req, span)
}
