package seeder

import (
	"context"

	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/stage"
)

// readyHost makes the store claim before a host's first pod, which could not gain it later.
func (s seeder) readyHost(ctx context.Context, w *stage.Work, rev *revision.Revision) error {
	if s.inputs.Jobs == nil || fetchpod.HostClaim(rev) == "" {
		return nil
	}
	return s.inputs.Jobs.Reserve(ctx, rev, fetchjob.Output{Note: w.Note})
}
