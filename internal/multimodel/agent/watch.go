package agent

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
)

const (
	// listShare keeps a server from spending more than one part in so many of its time on lists.
	listShare = 20
	// noListTime is how long a server that had no list is not asked for one.
	noListTime = time.Minute
)

// watcher looks at the server, with one call for as long as all is well.
type watcher struct {
	*Agent
	// nextList is when a list is next worth its cost. Until then the models are asked about in turn.
	nextList time.Time
	turn     int
}

func (a *Agent) watch(ctx context.Context) {
	w := watcher{Agent: a}
	for pause := a.pace.pause / 5; ctx.Err() == nil; {
		wait := a.pace.poll
		if w.look(ctx) {
			pause = a.pace.pause / 5
		} else {
			wait, pause = pause, min(pause+pause/4, a.pace.poll/2)
		}
		select {
		case <-ctx.Done():
		case <-a.lookNow:
			sleep(ctx, a.pace.pause/5) // A server may close every connection.
		case <-time.After(wait):
		}
	}
}

// look compares what the server holds with what it should, and reports whether it answered.
func (w *watcher) look(ctx context.Context) bool {
	var before serverState
	expected := map[string]int{}
	w.locked(func() {
		before = w.server
		for name, m := range w.models {
			// One that was loaded before this agent started, or before the server fell silent, may still be there.
			if m.serving || m.Sure && !before.answers {
				expected[name] = m.calls
			}
		}
	})
	held, err := w.survey(ctx, slices.Sorted(maps.Keys(expected)), before)
	if ctx.Err() != nil {
		return false
	}
	var news bool
	w.locked(func() {
		doubted := w.server.doubted
		// A connection that the look itself ended is no news, and a silent server is busy.
		w.server.doubted = doubted && err != nil && !unreached(err) && !errors.Is(err, context.DeadlineExceeded) && !before.doubted
		if err != nil {
			news = w.silent(err)
		} else {
			news = w.compare(expected, held, doubted)
		}
		news = news || doubted
		w.attendAll()
	})
	if news {
		w.update(func() {})
	}
	return err == nil || errors.Is(err, context.DeadlineExceeded)
}

// survey says whether the server holds each of the names. It returns nil if it took one to stand for all.
func (w *watcher) survey(ctx context.Context, names []string, server serverState) (map[string]bool, error) {
	has := func(name string) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
		defer cancel()
		return w.client.Has(ctx, name)
	}
	allIsWell := len(names) > 0 && server.answers
	// Requests wait while there is doubt, and any one model settles it.
	if allIsWell && (server.doubted || time.Now().Before(w.nextList)) {
		w.turn++
		if ok, err := has(names[w.turn%len(names)]); ok || err != nil {
			return nil, err
		}
		allIsWell = false
	}
	list, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	began := time.Now()
	held, err := w.client.List(list)
	w.nextList = time.Now().Add(listShare * time.Since(began))
	if errors.Is(err, protocol.ErrNoList) {
		held, err, w.nextList = map[string]bool{}, nil, time.Now().Add(noListTime)
		if allIsWell {
			return nil, nil
		}
		for _, name := range names {
			if held[name], err = has(name); err != nil {
				break
			}
		}
	}
	return held, err
}

// silent takes a look that failed, and reports whether that is news. Only a closed port counts against a server that has answered.
func (a *Agent) silent(err error) bool {
	if a.server.answers && !unreached(err) {
		return false
	}
	if a.server.answers {
		a.server.answers, a.server.up = false, make(chan struct{})
		a.newLife()
		for _, m := range a.models {
			m.serving = false
		}
	}
	old := a.server.trouble
	if a.server.trouble = "waiting for the server: " + err.Error(); unreached(err) {
		a.server.trouble = "waiting for the server to open its port"
	}
	return a.server.trouble != old
}

// compare takes what a look found, which is nil if a sample was in order, and reports whether that is news.
func (a *Agent) compare(expected map[string]int, held map[string]bool, doubted bool) (news bool) {
	if held == nil {
		return false
	}
	var asked, missing int
	for name, calls := range expected {
		m := a.models[name]
		if m == nil || m.calls != calls || !m.Sure {
			continue
		}
		if asked++; m.serving && !held[name] {
			a.o.Log.Warn().Str("model", name).Msg("the server no longer holds the model")
			missing++
		}
		m.serving = held[name]
	}
	if missing > 0 && (doubted || 2*missing > asked) {
		a.newLife()
	}
	for name := range a.strays {
		if held[name] {
			a.model(name)
			news = true
		}
	}
	if !a.server.answers {
		a.server.answers, a.server.since, a.server.trouble, news = true, time.Now(), "", true
		close(a.server.up)
	}
	return news || missing > 0
}
