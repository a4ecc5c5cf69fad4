package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/transfer"
)

const (
	// maxReportBytes is under the 4 KiB that Kubernetes keeps of a termination message.
	maxReportBytes = 4000
	progressEvery  = 250 * time.Millisecond
)

// endJob prints the last line of a --job run: result, or if err is not nil the
// failure. A command returns what it returns, and so exits 0 or 1 with no further word.
func (a *app) endJob(result api.JobLine, err error) error {
	if err == nil {
		return a.printJSON(result)
	}
	if err := a.printJSON(api.JobLine{Failure: reportOf(err)}); err != nil {
		return err
	}
	return exitWith(exitFailed)
}

func (a *app) fetchAsJob(ctx context.Context, o fetchOptions) error {
	f, err := o.fetcher()
	if err != nil {
		return a.endJob(api.JobLine{}, err)
	}
	log := &jobLog{app: a}
	f.engine.Log, f.engine.Progress = log.note, log.progress
	if o.push.repository != "" {
		pushed, err := f.pushImage(ctx, func(layer api.Layer) { log.print(api.JobLine{Layer: &layer}) })
		return a.endJob(api.JobLine{Fetched: &pushed}, err)
	}
	return a.endJob(f.runJob(ctx))
}

func (f *fetcher) runJob(ctx context.Context) (api.JobLine, error) {
	if f.pin == "" && !f.probe {
		result, err := f.fetch(ctx)
		return api.JobLine{Fetched: &result.Fetched}, err
	}
	req, err := f.request(ctx)
	if err != nil {
		return api.JobLine{}, err
	}
	if f.probe {
		return api.JobLine{Fetched: &api.Fetched{}}, transfer.Probe(ctx, f.engine.Source, req)
	}
	digest, err := f.artifacts.PutListing(ctx, req.Listing)
	return api.JobLine{Pinned: digest}, err
}

// jobLog prints the lines before the last. One that cannot be written is no reason to stop the work.
type jobLog struct {
	app  *app
	mu   sync.Mutex
	last time.Time
}

func (l *jobLog) note(text string) { l.print(api.JobLine{Note: text}) }

func (l *jobLog) print(line api.JobLine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.app.printJSON(line)
}

func (l *jobLog) progress(done, total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if total > 0 && time.Since(l.last) >= progressEvery {
		l.last = time.Now()
		_ = l.app.printJSON(api.JobLine{Done: done, Total: total})
	}
}

// reportOf shortens the message until the report fits a termination message.
func reportOf(failure error) *api.FetchReport {
	if errors.Is(failure, context.Canceled) {
		failure = fault.Transient(fault.WorkerLost, "the pod was stopped before it had finished")
	}
	known := fault.Of(failure)
	report := &api.FetchReport{Reason: known.Reason, Message: known.Error(), Permanent: known.Kind == fault.KindPermanent, RetryAfter: known.After}
	if space, ok := errors.AsType[transfer.SpaceError](failure); ok {
		report.ShortBytes = space.Short
	}
	for {
		if data, _ := json.Marshal(report); len(data) < maxReportBytes { // Strings and numbers cannot fail.
			return report
		}
		report.Message = strings.ToValidUTF8(report.Message[:len(report.Message)*3/4], "") + "..."
	}
}

// writeReport writes in place, since in a pod the file is a mount point.
func writeReport(file string, failure error) error {
	if file == "" {
		return nil
	}
	data, err := json.Marshal(reportOf(failure))
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}
