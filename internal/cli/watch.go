package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	// lookEvery is also the debounce: files must be the same at two looks in a row.
	lookEvery    = 150 * time.Millisecond
	watchLogTail = 20
)

// stamps differ after a change to what is watched.
type stamps struct{ documents, locals documents.Stamp }

// watcher is apply --watch.
type watcher struct {
	*session
	args   []string
	wait   waiting
	limits config.Limits

	// docs, seen and content are of the last time that the files were read.
	docs    []documents.Document
	seen    stamps
	content string

	// stopRound ends the wait for the last change, and returns once it has ended.
	stopRound func()
	// streaming has a key for each service whose log is being streamed.
	streaming sync.Map
	streams   sync.WaitGroup
}

func (a *app) watch(ctx context.Context, args []string, wait waiting) error {
	if slices.Contains(args, documents.Stdin) {
		return badInputf("--watch cannot watch standard input; name a file or a directory")
	}
	// A mistyped name is not worth waiting on.
	if _, err := documents.Read(args, a.in, func(string) {}); err != nil {
		return BadInput(err)
	}
	c, limits, err := a.reach(ctx)
	if err != nil {
		return err
	}
	w := &watcher{session: a.open(c), args: args, wait: wait, limits: limits, stopRound: func() {}}
	defer w.close()
	for ctx.Err() == nil {
		w.apply(ctx)
		w.awaitChange(ctx)
	}
	w.stopRound()
	w.streams.Wait()
	return nil
}

func (w *watcher) awaitChange(ctx context.Context) {
	for last, pause := w.seen, lookEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		start := time.Now()
		now := stamps{documents.StampArgs(w.args), documents.StampLocals(w.docs, devDir())}
		if now != w.seen && now == last {
			return
		}
		// A large tree is looked at less often, so that watching costs little.
		last, pause = now, max(lookEvery, 4*time.Since(start))
	}
}

// apply reads the files and, if they say something new, starts a round in place of the last.
func (w *watcher) apply(ctx context.Context) {
	before := w.seen
	packed, err := w.read(ctx)
	content := contentOf(packed, err)
	// A file that the context leaves out changes nothing, but saving a document always applies it.
	if ctx.Err() != nil || (content == w.content && w.seen.documents == before.documents) {
		discard(packed)
		return
	}
	w.content = content
	if err != nil {
		w.board.Printf("Error: %v\nWatching for changes. Ctrl-C ends.", err)
		return
	}
	w.stopRound()
	roundCtx, cancel := context.WithCancelCause(ctx)
	var round sync.WaitGroup
	w.stopRound = func() {
		cancel(errOvertaken)
		round.Wait()
	}
	round.Go(func() {
		defer discard(packed)
		endings, err := w.runAll(roundCtx, w.wait, creations(packed))
		if roundCtx.Err() != nil {
			return
		}
		if err != nil && !errors.Is(err, errReported) {
			w.board.Printf("Error: %v", err)
		}
		w.board.Printf("Watching for changes. Ctrl-C ends.")
		for i := range endings {
			// An attached model's log is its host's, which is streamed once.
			w.stream(ctx, cmp.Or(packed[i].Host(), packed[i].Ref()))
		}
	})
}

// read takes each stamp before it reads what that covers, so that no change is missed.
func (w *watcher) read(ctx context.Context) ([]documents.Packed, error) {
	w.seen.documents = documents.StampArgs(w.args)
	w.docs = nil
	files, err := documents.Read(w.args, w.in, func(name string) { w.notice(skipNotice(name)) })
	if err == nil {
		w.docs, err = documents.Parse(files, w.namespace, w.limits)
	}
	w.seen.locals = documents.StampLocals(w.docs, devDir())
	if err != nil {
		return nil, err
	}
	return w.pack(ctx, w.docs, w.limits)
}

// contentOf is equal for two readings that would send, or report, the same.
func contentOf(docs []documents.Packed, err error) string {
	var content []byte
	for i := 0; err == nil && i < len(docs); i++ {
		var encoded []byte
		encoded, err = json.Marshal(docs[i].Body())
		content = append(content, encoded...)
	}
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// stream follows a service's log across its revisions. If that ends, the next round starts it again.
func (w *watcher) stream(ctx context.Context, ref events.Ref) {
	if _, already := w.streaming.LoadOrStore(ref, true); already {
		return
	}
	w.streams.Go(func() {
		defer w.streaming.Delete(ref)
		err := w.client.Persist(ctx, func(alive func()) error {
			return w.client.Logs(ctx, ref, client.LogQuery{Follow: true, Tail: watchLogTail}, func(line api.LogLine) error {
				alive()
				w.board.Printf("%s  %s", w.label(ref, "log"), sourced(line))
				return nil
			})
		})
		// A service that was rejected has no log, and that has been said.
		if ctx.Err() == nil && err != nil && exitCode(err) != exitBadInput {
			w.board.Printf("%s: its log is no longer streamed: %v", shown(ref), err)
		}
	})
}
