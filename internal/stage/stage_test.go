package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

// bench is a real NATS and etcd, and a stage whose work each test supplies.
// What a task ends in is published as its answer.
type bench struct {
	t   *testing.T
	cfg config.Config
	Env
}

type runFunc func(ctx context.Context, w *Work) (answer string, err error)

func newBench(t *testing.T) *bench {
	t.Parallel()
	cfg := config.Default()
	cfg.NATS, cfg.Etcd, cfg.ShutdownGrace = testkit.NATS(t), testkit.Etcd(t), 0
	b := &bench{t: t, cfg: cfg}
	b.Env = b.connect()
	return b
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) connect() Env {
	store, err := state.Open(b.cfg.Etcd)
	b.must(err)
	b.t.Cleanup(store.Close)
	connection, err := bus.Connect(b.t.Context(), b.cfg.NATS, "test", zerolog.Nop())
	b.must(err)
	b.t.Cleanup(connection.Close)
	return Env{Config: b.cfg, Store: store, Bus: connection, Log: zerolog.Nop()}
}

// process starts the loop with connections of its own, and returns what shuts it down.
func (b *bench) process(run runFunc) (stop func()) {
	env := b.connect()
	ctx, cancel := context.WithCancel(context.Background())
	done, ready := make(chan error, 1), make(chan struct{})
	go func() { done <- Run(ctx, env, events.StageBuild, handler{run}, func() { close(ready) }) }()
	select {
	case <-ready:
	case err := <-done:
		b.t.Fatal(err)
	}
	stop = sync.OnceFunc(func() { cancel(); b.must(<-done) })
	b.t.Cleanup(stop)
	return stop
}

type handler struct{ run runFunc }

func (handler) Subjects() []string { return []string{"slipway.*.*.*.go"} }

func (handler) Accept(_ context.Context, m bus.Stored) (*Signal, error) {
	ref, _, err := events.ParseSubject(m.Subject)
	return &Signal{Task: taskOf(ref), EventID: signalOf(ref).ID}, err
}

func (h handler) Run(ctx context.Context, w *Work) (Commit, error) {
	text, err := h.run(ctx, w)
	return func(tx *state.Tx, task *state.Task) error { return answer(tx, task, text) }, err
}

func (handler) GiveUp(tx *state.Tx, task *state.Task, f *fault.Error) error {
	return answer(tx, task, "gave up: "+string(f.Reason))
}

func answer(tx *state.Tx, task *state.Task, text string) error {
	body, err := json.Marshal(fmt.Sprintf("%s (attempt %d)", text, task.Status.Attempts))
	tx.Send(state.Message{Subject: task.ID.Ref.Subject("answer"), ID: fmt.Sprint(task.ID.Ref, text), Event: body})
	return err
}

var iris = events.ModelService("default", "iris")

func taskOf(ref events.Ref) state.TaskID {
	return state.TaskID{Stage: events.StageBuild, Ref: ref, Revision: 1}
}

func signalOf(ref events.Ref) state.Message {
	return state.Message{Subject: ref.Subject("go"), ID: ref.String(), Event: []byte("{}")}
}

func putTask(tx *state.Tx, ref events.Ref) {
	tx.PutTask(&state.Task{ID: taskOf(ref), Signal: signalOf(ref), CreatedAt: tx.Now, Status: api.Stage{State: api.StatePending}})
}

func (b *bench) enqueue(ref events.Ref) {
	b.must(b.Commit(b.t.Context(), func(tx *state.Tx) error {
		putTask(tx, ref)
		tx.Send(signalOf(ref))
		return nil
	}))
}

func (b *bench) signalAgain(ref events.Ref) {
	_, err := b.Bus.Append(b.t.Context(), signalOf(ref))
	b.must(err)
}

func (b *bench) answers(ref events.Ref) (found []string, err error) {
	err = b.Bus.Scan(b.t.Context(), ref, 0, func(m bus.Stored) bool {
		var text string
		if json.Unmarshal(m.Body, &text) == nil {
			found = append(found, text)
		}
		return true
	})
	return found, err
}

func (b *bench) awaitAnswers(ref events.Ref, want ...string) {
	b.t.Helper()
	testkit.Eventually(b.t, fmt.Sprintf("the answers %q", want), func() error {
		if got, err := b.answers(ref); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("they are %q", got))
		}
		return nil
	})
}

// awaitIdle waits until every message is acked, so that nothing more can happen.
func (b *bench) awaitIdle() {
	b.t.Helper()
	testkit.Eventually(b.t, "the queue to empty", func() error {
		if backlog, err := b.Bus.Backlog(b.t.Context(), events.StageBuild); err != nil || backlog.Messages > 0 {
			return errors.Join(err, fmt.Errorf("it holds %+v", backlog))
		}
		return nil
	})
}

func (b *bench) nats() *nats.Conn {
	conn, err := nats.Connect(b.cfg.NATS.URL)
	b.must(err)
	b.t.Cleanup(conn.Close)
	return conn
}

func say(text string) runFunc {
	return func(context.Context, *Work) (string, error) { return text, nil }
}

func TestADuplicateRepublishesTheStoredAnswerAndRunsNothing(t *testing.T) {
	b := newBench(t)
	var runs atomic.Int32
	run := func(context.Context, *Work) (string, error) { return fmt.Sprint("run ", runs.Add(1)), nil }
	b.process(run)
	b.process(run)
	b.enqueue(iris)
	for range 5 {
		b.signalAgain(iris)
	}
	b.awaitAnswers(iris, "run 1 (attempt 1)")
	b.awaitIdle()

	conn := b.nats()
	sub, err := conn.SubscribeSync(iris.Subject("answer"))
	b.must(errors.Join(err, conn.Flush()))
	b.signalAgain(iris)
	if msg, err := sub.NextMsg(time.Minute); err != nil || string(msg.Data) != `"run 1 (attempt 1)"` {
		t.Errorf("the duplicate was answered by %v (%v)", msg, err)
	}
	b.awaitIdle()
	b.awaitAnswers(iris, "run 1 (attempt 1)")
	if runs.Load() != 1 {
		t.Errorf("the work ran %d times", runs.Load())
	}
}

func TestASignalWithNoTaskDoesNothing(t *testing.T) {
	b := newBench(t)
	b.process(func(context.Context, *Work) (string, error) { t.Error("it ran"); return "", nil })
	b.signalAgain(iris)
	b.awaitIdle()
	b.awaitAnswers(iris)
}

func TestKindsOfFailure(t *testing.T) {
	transient, waiting := fault.Transient(fault.SourceUnavailable, "down"), fault.Waiting(fault.WaitingForExternal, 0, "not yet")
	for name, c := range map[string]struct {
		retryFor time.Duration
		failures []error
		want     string
	}{
		"permanent fails at once":     {time.Hour, []error{fault.Permanent(fault.SourceNotFound, "gone")}, "gave up: SourceNotFound (attempt 1)"},
		"transient is retried":        {time.Hour, []error{transient, errors.New("unclassified")}, "ok (attempt 3)"},
		"transient spends its budget": {2 * time.Millisecond, []error{transient, transient}, "gave up: SourceUnavailable (attempt 2)"},
		"waiting uses no attempt":     {0, []error{waiting, waiting, waiting}, "ok (attempt 1)"},
		"a panic is permanent":        {time.Hour, []error{nil}, "gave up: InternalError (attempt 1)"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.cfg.RetryFor = c.retryFor
			var runs atomic.Int32
			b.process(func(context.Context, *Work) (string, error) {
				n := int(runs.Add(1)) - 1
				if n >= len(c.failures) {
					return "ok", nil
				} else if c.failures[n] == nil {
					panic("a bug")
				}
				return "", c.failures[n]
			})
			b.enqueue(iris)
			b.awaitAnswers(iris, c.want)
		})
	}
}

func TestAWorkerThatLostItsLeaseCannotCommit(t *testing.T) {
	b := newBench(t)
	began, resume := make(chan struct{}), make(chan struct{})
	// It does not look at its context, like a process that is paused.
	stopStale := b.process(func(context.Context, *Work) (string, error) {
		close(began)
		<-resume
		return "stale", nil
	})
	b.enqueue(iris)
	<-began

	etcd, err := clientv3.New(clientv3.Config{Endpoints: b.cfg.Etcd.Endpoints})
	b.must(err)
	defer etcd.Close()
	// The claim goes without the holder being told.
	b.must(state.ReleaseAll(t.Context(), etcd, b.cfg.Etcd.Prefix))
	heir, err := b.Store.ClaimTask(t.Context(), taskOf(iris), nil)
	b.must(err)
	close(resume)
	stopStale()
	b.awaitAnswers(iris)

	heir.Release()
	b.process(say("heir"))
	b.awaitAnswers(iris, "heir (attempt 2)")
}

func TestWorkLongerThanTheAckDeadlineRunsOnce(t *testing.T) {
	b := newBench(t)
	js, err := jetstream.New(b.nats())
	b.must(err)
	run := func(ctx context.Context, _ *Work) (string, error) {
		consumer, err := js.Consumer(ctx, events.Stream, "build-v1")
		if err != nil {
			return "", err
		}
		// The length of the work is the point here.
		Sleep(ctx, consumer.CachedInfo().Config.AckWait+time.Second)
		return "slow", ctx.Err()
	}
	b.process(run)
	b.process(run)
	b.enqueue(iris)
	b.awaitAnswers(iris, "slow (attempt 1)")
}

func TestCancellingATaskStopsItsWork(t *testing.T) {
	b := newBench(t)
	began := make(chan struct{})
	b.process(func(ctx context.Context, _ *Work) (string, error) {
		close(began)
		<-ctx.Done()
		return "too late", nil
	})
	b.enqueue(iris)
	<-began
	b.must(b.Commit(t.Context(), func(tx *state.Tx) error {
		tx.CancelTask(taskOf(iris))
		return nil
	}))
	b.awaitIdle()
	b.awaitAnswers(iris)
}

func TestShutdown(t *testing.T) {
	for name, c := range map[string]struct {
		grace time.Duration
		want  string
	}{
		"lets work finish within the grace":    {time.Hour, "first (attempt 1)"},
		"hands back the rest, with no attempt": {0, "second (attempt 1)"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.cfg.ShutdownGrace = c.grace
			began := make(chan struct{})
			stop := b.process(func(ctx context.Context, _ *Work) (string, error) {
				close(began)
				if c.grace == 0 {
					<-ctx.Done()
				}
				Sleep(ctx, 200*time.Millisecond)
				return "first", ctx.Err()
			})
			b.enqueue(iris)
			<-began
			stop()
			b.process(say("second"))
			b.awaitAnswers(iris, c.want)
		})
	}
}

func TestATaskThatKillsItsWorkersIsGivenUp(t *testing.T) {
	b := newBench(t)
	b.enqueue(iris)
	for range maxCrashes {
		claim, err := b.Store.ClaimTask(t.Context(), taskOf(iris), func(tx *state.Tx) error {
			begin(tx, tx.Task(taskOf(iris)))
			return nil
		})
		b.must(err)
		claim.Release()
	}
	b.process(say("ran"))
	b.awaitAnswers(iris, "gave up: WorkerLost (attempt 11)")
}

func TestTheRelaySendsWhatACrashLeftUnsent(t *testing.T) {
	b := newBench(t)
	b.process(say("unused"))
	_, err := b.Store.Update(t.Context(), func(tx *state.Tx) error {
		task := &state.Task{ID: taskOf(iris)}
		return errors.Join(answer(tx, task, "b"), answer(tx, task, "a"))
	})
	b.must(err)
	b.awaitAnswers(iris, "b (attempt 0)", "a (attempt 0)")
	testkit.Eventually(t, "the outbox to empty", func() error {
		return b.Store.View(t.Context(), func(tx *state.Tx) error {
			if left := tx.Outbox(); len(left) > 0 {
				return fmt.Errorf("it holds %d", len(left))
			}
			return nil
		})
	})
}

func TestTheSweepSignalsWhatTheBrokerLost(t *testing.T) {
	for _, lost := range []string{"message", "stream"} {
		t.Run(lost, func(t *testing.T) {
			b := newBench(t)
			b.process(say("swept"))
			if lost == "stream" {
				js, err := jetstream.New(b.nats())
				b.must(errors.Join(err, js.DeleteStream(t.Context(), events.Stream)))
			}
			_, err := b.Store.Update(t.Context(), func(tx *state.Tx) error { putTask(tx, iris); return nil })
			b.must(err)
			b.awaitAnswers(iris, "swept (attempt 1)")
		})
	}
}

func TestANamespaceHoldsOnlyItsShareWhileOthersWait(t *testing.T) {
	b := newBench(t)
	b.cfg.Workers = 4
	for i := range 12 {
		b.enqueue(events.ModelService("flood", fmt.Sprint("s", i)))
	}
	b.enqueue(iris)
	var flooding atomic.Int32
	b.process(func(ctx context.Context, w *Work) (string, error) {
		if w.Task.ID.Ref != iris {
			flooding.Add(1)
			<-ctx.Done()
		}
		return "served", ctx.Err()
	})
	b.awaitAnswers(iris, "served (attempt 1)")
	testkit.Eventually(t, "the flood to get every worker once nobody else waits", func() error {
		if n := flooding.Load(); n != 4 {
			return fmt.Errorf("it has %d", n)
		}
		return nil
	})
}

func TestANamespaceIsServedThoughAnotherHoldsEveryWorker(t *testing.T) {
	b := newBench(t)
	b.cfg.Workers = 4
	var flooding, runs atomic.Int32
	release := make(chan struct{})
	b.process(func(ctx context.Context, w *Work) (string, error) {
		if w.Task.ID.Ref == iris {
			return fmt.Sprint("run ", runs.Add(1)), nil
		}
		flooding.Add(1)
		select {
		case <-ctx.Done():
		case <-release:
		}
		return "flooded", ctx.Err()
	})
	for i := range 12 {
		b.enqueue(events.ModelService("flood", fmt.Sprint("s", i)))
	}
	testkit.Eventually(t, "the flood to hold every worker", func() error {
		if n := flooding.Load(); n != 4 {
			return fmt.Errorf("it has %d", n)
		}
		return nil
	})
	b.enqueue(iris)
	b.awaitAnswers(iris, "run 1 (attempt 1)")
	if n := flooding.Load(); n != 4 {
		t.Errorf("the flood took %d workers", n)
	}
	// Its own signal, which was last in line, runs nothing.
	close(release)
	b.awaitIdle()
	b.awaitAnswers(iris, "run 1 (attempt 1)")
}
