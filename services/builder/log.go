package builder

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/slipway-ml/slipway/internal/buildlog"
)

const keepTimeout = 10 * time.Second

// output passes on what a build prints, and keeps all of it.
type output struct {
	job     *job
	whole   buildlog.Log
	printed atomic.Bool
}

func (j *job) newLog() *output {
	o := &output{job: j}
	o.whole.Add(j.work.Lines()...)
	return o
}

func (o *output) line(text string) {
	o.printed.Store(true)
	o.whole.Add(text)
	o.job.work.Output(text)
}

// keep fails no build: the record still has the log's end.
func (o *output) keep(ctx context.Context) {
	if !o.printed.Load() || ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, keepTimeout)
	defer cancel()
	j := o.job
	if pointer, err := o.whole.Keep(ctx, j.inputs.Registry.Artifacts(j.rev.Ref.Namespace)); err != nil {
		j.work.Notef("only the end of the log could be kept: %s", err)
	} else {
		j.work.Note(pointer)
	}
}
