package metrics

import (
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/version"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Result is how an attempt ended. A stage as a whole has only the first two.
type Result string

// The results.
const (
	Succeeded Result = "succeeded"
	Failed    Result = "failed"
	Retrying  Result = "retrying"
	Waiting   Result = "waiting"
	Cancelled Result = "cancelled"
	// Lost means that the result could not be committed.
	Lost Result = "lost"
)

// buckets reach from a result that was at hand to the largest models.
var buckets = []float64{0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200}

var (
	buildInfo = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "slipway_build_info", Help: "Always 1, and names the process and its version.",
	}, []string{"process", "version", "goversion"})
	workers = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "slipway_workers", Help: "Workers of this process, without its spare ones.",
	}, []string{"stage"})
	workersBusy = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "slipway_workers_busy", Help: "Workers of this process that have a task.",
	}, []string{"stage"})
	attempts = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "slipway_attempts_total", Help: "Attempts at a task, by how they ended.",
	}, []string{"stage", "result", "reason"})
	stageResults = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "slipway_stage_results_total", Help: "Stages of revisions that have ended. Deploy ends with its rollout.",
	}, []string{"stage", "result", "reason"})
	stageSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "slipway_stage_duration_seconds", Help: "Time from a stage's first attempt to its end.", Buckets: buckets,
	}, []string{"stage", "result"})
	requests = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "slipway_requests_total", Help: "Requests that have had their outcome.",
	}, []string{"outcome"})
	requestSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "slipway_request_duration_seconds", Help: "Time from a request's acceptance to its outcome.", Buckets: buckets,
	}, []string{"outcome"})
	rateLimited = factory.NewCounter(prometheus.CounterOpts{
		Name: "slipway_rate_limited_total", Help: "Requests refused because their namespace sent too many.",
	})
	fetchedBytes = factory.NewCounter(prometheus.CounterOpts{
		Name: "slipway_fetched_bytes_total", Help: "Bytes of models that the seeder or its Jobs read from origins.",
	})
	savedBytes = factory.NewCounter(prometheus.CounterOpts{
		Name: "slipway_saved_bytes_total", Help: "Bytes of models that were not fetched, since a store or the registry had them.",
	})
)

// Start makes a process's series at zero. Prometheus takes no rate from the first sample of a series.
func Start(process string, stage events.Stage, workerCount int) {
	buildInfo.WithLabelValues(process, version.String(), runtime.Version()).Set(1)
	own := string(stage)
	workers.WithLabelValues(own).Set(float64(workerCount))
	workersBusy.WithLabelValues(own)
	attempts.WithLabelValues(own, string(Succeeded), "")
	stageResults.WithLabelValues(own, string(Succeeded), "")
	for _, reason := range fault.Reasons() {
		attempts.WithLabelValues(own, string(Retrying), string(reason))
		attempts.WithLabelValues(own, string(Failed), string(reason))
		stageResults.WithLabelValues(own, string(Failed), string(reason))
	}
	stageSeconds.WithLabelValues(own, string(Succeeded))
	stageSeconds.WithLabelValues(own, string(Failed))
	for _, outcome := range []events.Name{
		events.ServiceReady, events.ServiceStopped, events.ServiceRemoved, events.StageFailed, events.RequestRejected, events.RequestSuperseded,
	} {
		requests.WithLabelValues(string(outcome))
		requestSeconds.WithLabelValues(string(outcome))
	}
	if stage == events.StagePlan {
		for _, operation := range []string{"CREATE", "UPDATE"} {
			for _, kind := range spec.Kinds() {
				webhookReviews.WithLabelValues(kind, operation, "allowed")
				webhookReviews.WithLabelValues(kind, operation, "denied")
			}
		}
	}
}

// Busy counts a worker until free is called, which must be once.
func Busy(stage events.Stage) (free func()) {
	busy := workersBusy.WithLabelValues(string(stage))
	busy.Inc()
	return busy.Dec
}

// Attempted counts one attempt at a task.
func Attempted(stage events.Stage, result Result, reason fault.Reason) {
	attempts.WithLabelValues(string(stage), string(result), label(reason)).Inc()
}

// StageEnded counts the end of a revision's stage.
func StageEnded(stage events.Stage, result Result, reason fault.Reason) {
	stageResults.WithLabelValues(string(stage), string(result), label(reason)).Inc()
}

// StageTook times a revision's stage.
func StageTook(stage events.Stage, result Result, took time.Duration) {
	stageSeconds.WithLabelValues(string(stage), string(result)).Observe(seconds(took))
}

// Answered counts and times a request that was accepted.
func Answered(outcome events.Name, took time.Duration) {
	requests.WithLabelValues(string(outcome)).Inc()
	requestSeconds.WithLabelValues(string(outcome)).Observe(seconds(took))
}

// TurnedAway counts an event that was rejected before it could be accepted.
func TurnedAway() { requests.WithLabelValues(string(events.RequestRejected)).Inc() }

// RateLimited counts one refusal.
func RateLimited() { rateLimited.Inc() }

// Fetched counts bytes that came from an origin. The figure may be a Job's, and so anything.
func Fetched(bytes int64) { fetchedBytes.Add(float64(max(bytes, 0))) }

// Saved counts bytes that did not have to.
func Saved(bytes int64) { savedBytes.Add(float64(max(bytes, 0))) }

// label keeps what a tenant wrote in a Job's log from making series.
func label(reason fault.Reason) string {
	if reason != "" && !slices.Contains(fault.Reasons(), reason) {
		return "Other"
	}
	return string(reason)
}

// seconds allows for a start that another machine's clock gave.
func seconds(d time.Duration) float64 { return max(d, 0).Seconds() }
