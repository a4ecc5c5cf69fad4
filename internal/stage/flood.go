package stage

import (
	"time"

	"github.com/slipway-ml/slipway/internal/state"
)

const (
	// A namespace floods while it has more than so many tasks for each worker, in all stages together.
	floodTasksPerWorker = 4
	// lullFor is about what a stage takes when it has little to do.
	lullFor = 250 * time.Millisecond
	// Lulls take at most half of the time, and this much in a row.
	longestLull = 2 * time.Second
)

// flood has every stage take no message for a moment when a task comes beside another namespace's
// flood. Workers alone would not do: they all share etcd, NATS, the registry and perhaps their cores.
type flood struct {
	// open holds the keys of each namespace's tasks.
	open     map[string]map[string]bool
	lullEnds time.Time
	// paidAt is when the flood will have had twice as much time as all its lulls, counting them.
	paidAt time.Time
}

func (f *flood) is(namespace string, workers int) bool {
	return len(f.open[namespace]) > floodTasksPerWorker*workers
}

func (f *flood) note(news state.TaskNews, workers int, now time.Time) {
	tasks := f.open[news.Namespace]
	switch {
	case news.Gone:
		if delete(tasks, news.Key); len(tasks) == 0 {
			delete(f.open, news.Namespace)
		}
		return
	case tasks[news.Key]:
		return
	case tasks == nil:
		tasks = map[string]bool{}
		f.open[news.Namespace] = tasks
	}
	// Only a spare worker could take the task meanwhile.
	if tasks[news.Key] = true; len(tasks) > workers || workers < workersPerSpare {
		return
	}
	for namespace := range f.open {
		if f.is(namespace, workers) {
			f.lull(now)
			return
		}
	}
}

func (f *flood) lull(now time.Time) {
	more := lullFor - max(f.lullEnds.Sub(now), 0)
	if owed := max(f.paidAt.Sub(now), 0) + 2*more; owed <= longestLull {
		f.lullEnds, f.paidAt = now.Add(lullFor), now.Add(owed)
	}
}
