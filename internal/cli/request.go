package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// errOvertaken ends a wait that nobody needs to hear more of.
var errOvertaken = errors.New("a newer request takes this one's place")

// waiting is how long a command stays for its outcome.
type waiting struct {
	skip    bool
	timeout time.Duration
}

func (w *waiting) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.skip, "no-wait", false, "return once the request is accepted")
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "stop waiting after this `DURATION`, such as 10m; the work goes on (default no limit)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if w.timeout < 0 {
			return errors.New("--timeout must not be negative")
		}
		return nil
	}
}

// request is one thing to ask of the server.
type request struct {
	named
	// host is set for the document of an attached model.
	host    events.Ref
	event   events.Name
	data    any
	uploads []documents.Upload
	// file is the document's, if there is one that can be applied again.
	file string
	// quiet leaves out the stages' progress.
	quiet bool
}

// ending is how a request ended, as far as the command saw.
type ending struct {
	status api.Status
	// result is what goes to standard output without -o json.
	result string
	code   int
}

// perform makes one request of a server and prints its result.
func (a *app) perform(ctx context.Context, c *client.Client, w waiting, r request) error {
	s := a.open(c)
	defer s.close()
	_, err := s.runAll(ctx, w, []request{r})
	return err
}

// runAll makes requests at the same time, and prints their results in order. The error is the worst one's.
func (s *session) runAll(ctx context.Context, w waiting, requests []request) ([]ending, error) {
	for _, r := range requests {
		s.align(r.ref)
	}
	s.paceFor(len(requests))
	endings := make([]ending, len(requests))
	hosts := hostsOf(requests)
	var wg sync.WaitGroup
	for i, r := range requests {
		wg.Go(func() {
			endings[i] = s.run(ctx, w, r, hosts)
			hosts.ended(r.ref, endings[i].code)
		})
	}
	wg.Wait()
	if errors.Is(context.Cause(ctx), errOvertaken) {
		return nil, errOvertaken
	}
	worst := exitDone
	for _, end := range endings {
		if err := s.result(end.status, end.result); err != nil {
			return endings, err
		}
		worst = max(worst, end.code)
	}
	return endings, exitWith(worst)
}

// run takes one request from its uploads to its outcome, and tells the user of all but the result.
func (s *session) run(ctx context.Context, w waiting, r request, hosts hosts) ending {
	if err := s.sendFiles(ctx, r.ref, r.uploads); err != nil {
		return s.unaccepted(ctx, r, err, "it was not submitted")
	}
	hosts.awaitTurn(ctx, r)
	waitCtx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	if w.timeout > 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(waitCtx, w.timeout)
		defer cancel()
	}
	var ref events.Ref
	err := s.client.Persist(waitCtx, func(func()) (err error) {
		ref, err = r.resolve(waitCtx, s.client)
		return err
	})
	if err != nil {
		return s.unaccepted(waitCtx, r, err, "it was not submitted")
	}
	r.ref = ref
	receipt, err := s.client.Submit(waitCtx, r.ref, r.event, r.data)
	hosts.sent(r.ref)
	if err != nil {
		return s.unaccepted(waitCtx, r, err, "if the server got the request, the work goes on\n"+s.watchAdvice(r.ref))
	}
	if w.skip && client.Outcome(receipt.Status) == "" {
		s.board.Printf("%s: accepted\n%s", shown(r.ref), s.watchAdvice(r.ref))
		return ending{status: receipt.Status}
	}

	track, follow := newTracker(s, r), hosts.follow(r, giveUp)
	status, err := s.client.Await(waitCtx, receipt, func(u api.Update) {
		track.update(u)
		follow(u)
	})
	track.close()
	switch {
	case err == nil:
		return s.conclude(ctx, r, status)
	case errors.Is(context.Cause(waitCtx), errHostFailed):
		s.board.Printf("%s: %v; it is accepted, and loads once %s is ready", shown(r.ref), errHostFailed, r.host.Name)
		return ending{status: status, code: exitFailed}
	case waitCtx.Err() != nil:
		s.stopped(waitCtx, r.ref, "the work goes on\n"+s.watchAdvice(r.ref))
		return ending{status: status, code: exitNoAnswer}
	}
	code := s.report(r.ref, err)
	s.board.Printf("%s: the request was accepted, so the work goes on\n%s", shown(r.ref), s.watchAdvice(r.ref))
	return ending{status: status, code: code}
}

// unaccepted ends a request for which the server gave no status, with one that says why.
func (s *session) unaccepted(ctx context.Context, r request, err error, ifStopped string) ending {
	end := ending{code: exitNoAnswer, status: api.Status{
		Namespace: r.ref.Namespace, Kind: spec.CanonicalKind(r.ref.Kind), Name: r.ref.Name, Phase: api.PhaseFailed,
		Reason: fault.Of(err).Reason, Message: err.Error(), Models: []events.Model{}, Stages: map[events.Stage]api.Stage{},
	}}
	if ctx.Err() != nil {
		s.stopped(ctx, r.ref, ifStopped)
	} else {
		end.code = s.report(r.ref, err)
	}
	if refused, ok := errors.AsType[*client.Error](err); ok {
		end.status.Reason = refused.Reason
	} else if end.code == exitNoAnswer {
		end.status.Reason = fault.Unavailable
	}
	return end
}

// stopped says that the command no longer waits, and what follows from that.
func (s *session) stopped(ctx context.Context, ref events.Ref, consequence string) {
	if errors.Is(context.Cause(ctx), errOvertaken) {
		return
	}
	why := "interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		why = "the wait timed out"
	}
	s.board.Printf("%s: %s; %s", shown(ref), why, consequence)
}

func (a *app) watchAdvice(ref events.Ref) string {
	var advice fields
	advice.add("Check", a.commandFor(ref, "status"))
	advice.add("Watch", a.commandFor(ref, "events", "--follow"))
	return advice.indented()
}

// conclude tells the user a request's outcome.
func (s *session) conclude(ctx context.Context, r request, status api.Status) ending {
	name, end := shown(r.ref), ending{status: status}
	switch outcome := client.Outcome(status); outcome {
	case events.ServiceReady, events.ServiceStopped:
		state := "ready"
		end.result = cmp.Or(status.URL, status.Address)
		if outcome == events.ServiceStopped && (status.ServingRevision == status.Revision || status.CanaryPercent > 0) {
			state = "stopped, with no replicas"
			if status.Attached != nil {
				state = "stopped, and unloaded"
			}
		} else if outcome == events.ServiceStopped {
			state, end.result = "built and seeded, and stopped there", status.Image
		}
		if status.Phase == api.PhaseCanary {
			state = fmt.Sprintf("a canary, with %d%% of the traffic; next: %s, or %s", status.CanaryPercent,
				s.commandFor(r.ref, "promote"), s.commandFor(r.ref, "rollback"))
		}
		news := fmt.Sprintf("revision %d is %s", status.Revision, state)
		if status.Sizing != nil {
			news, end.result = s.sizedText(status), cmp.Or(status.URL, status.Address)
		}
		if !status.Request.Changed && slices.Contains([]events.Name{events.RequestCreated, events.RequestPatched, events.RequestRolledBack}, r.event) {
			news = "nothing changed; " + news
		}
		if !r.quiet {
			s.board.Printf("%s: %s", name, news)
		}
	case events.ServiceRemoved:
		end.result = name + " is deleted"
		if status.Revision == 0 {
			end.result = name + " does not exist, so there is nothing to delete"
		}
		for _, notice := range status.Notices {
			s.notice("Notice: " + notice)
		}
		s.tellOfNamesake(ctx, r.named)
	case events.StageFailed:
		s.board.Printf("%s", s.failureText(status, s.lastLines(ctx, status), r.file))
		end.code = exitFailed
	case events.RequestRejected:
		s.board.Printf("Error: %s: rejected: %s", name, because(status.Reason, status.Message))
		end.code = exitBadInput
	case events.RequestSuperseded:
		s.board.Printf("%s: superseded: %s\n%s", name, status.Message, s.watchAdvice(r.ref))
		end.code = exitFailed
	default:
		s.board.Printf("%s: ended in %s, which this version of slipway does not know", name, outcome)
		end.code = exitFailed
	}
	return end
}

// tellOfNamesake follows the deletion of a service by a bare name, which from now on means something else.
func (s *session) tellOfNamesake(ctx context.Context, n named) {
	if !n.bare || n.ref == n.namesake() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	if _, err := s.client.Status(ctx, n.namesake()); err == nil {
		s.board.Printf("An attached model named %s remains; to delete that too, run: %s", n.ref.Name, s.commandFor(n.namesake(), "delete"))
	}
}
