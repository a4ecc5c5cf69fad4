package stage

import (
	"context"
	"sync"
	"time"
)

// workersPerSpare is how many workers bring one spare worker with them.
const workersPerSpare = 4

// shortWait is as long as a spare worker waits with a task, such as a patch behind the request before it.
const shortWait = 100 * time.Millisecond

// spare serves the namespaces that others crowd out. Their signals lie behind the others' in
// the stream, so it goes by the record. A signal that comes later finds its task claimed or done.
func (l *loop) spare(ctx, working context.Context, running *sync.WaitGroup) {
	busy := make(chan struct{}, l.Config.Workers/workersPerSpare)
	for acquire(ctx, busy) {
		signal, found := l.shares.crowdedOut()
		for ; !found; signal, found = l.shares.crowdedOut() {
			select {
			case <-ctx.Done():
				return
			case <-l.shares.changed:
			}
		}
		running.Go(func() {
			l.occupy(working, signal, busy, func(attempt func() time.Duration) {
				for again, tries := attempt(), 1; again > 0 && again <= shortWait && tries < 10 && Sleep(ctx, again); tries++ {
					again = attempt()
				}
			})
		})
	}
}
