package stage

import (
	"context"
	"sync"
	"time"
)

// standbyPoll is well within the shortest lease. A watch would not do: one that began on an etcd since lost may stay silent.
const standbyPoll = 500 * time.Millisecond

// yielding stops a service while the record is being restored, and starts it afresh afterwards.
// The process lives on, since the restore may be running in its container.
func yielding(service Service) Service {
	return func(ctx context.Context, env Env, ready func()) error {
		ready = sync.OnceFunc(ready)
		for env.awaitRestoring(ctx, false) {
			working, stop := context.WithCancel(ctx)
			go func() {
				env.awaitRestoring(working, true)
				stop()
			}()
			err := service(working, env, ready)
			interrupted := working.Err() != nil
			stop()
			if !interrupted || ctx.Err() != nil {
				return err
			}
			env.Store.Resign(ctx)
		}
		return nil
	}
}

// awaitRestoring returns once a restore is, or is not, under way. It reports false if ctx ended first.
func (e Env) awaitRestoring(ctx context.Context, want bool) bool {
	told := false
	for {
		restoring, err := e.Store.Restoring(ctx)
		if err == nil && restoring == want {
			return true
		}
		if restoring && !told {
			e.Log.Warn().Msg("standing by until `slipway restore` has finished; if it was cut short, run it again")
			told = true
		}
		if !Sleep(ctx, standbyPoll) {
			return false
		}
	}
}
