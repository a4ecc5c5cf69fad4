// Package planner turns requests into revisions: it validates them, pins their
// inputs and puts them in order. It also hosts the HTTP API.
package planner

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/services/planner/httpapi"
	"github.com/slipway-ml/slipway/services/planner/resources"
	"github.com/slipway-ml/slipway/services/planner/webhooks"
)

type planner struct {
	stage.Env
	inputs *inputs.Inputs
	target target
	// rates counts the requests that come over NATS.
	rates *intake.Rates
}

// Run serves until ctx ends.
func Run(ctx context.Context, env stage.Env, ready func()) error {
	in, err := inputs.ForModels(env.Config)
	if err != nil {
		return err
	}
	p := &planner{Env: env, inputs: in, target: localTarget{env.Config}, rates: intake.NewRates(env.Config.Limits)}
	if in.Cluster != nil {
		p.target = newKubernetesTarget(env.Config, in)
	}
	if err := webhooks.Subscribe(ctx, env); err != nil {
		return err
	}
	server, err := httpapi.Listen(ctx, env, in.Registry, p)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if env.Config.CustomResources.Webhook.Listen != "" {
		webhook, err := resources.ListenWebhook(ctx, env, in.Cluster)
		if err != nil {
			return err
		}
		group.Go(func() error { return webhook.Serve(ctx) })
	}
	if env.Config.CustomResources.Enabled {
		group.Go(func() error { resources.Control(ctx, env, in.Cluster); return nil })
	}
	group.Go(func() error { return server.Serve(ctx) })
	for _, duty := range p.duties() {
		group.Go(func() error { return duty(ctx) })
	}
	group.Go(func() error { return stage.Run(ctx, env, events.StagePlan, p, ready) })
	return group.Wait()
}

// Subjects is all of them, since even an event that nobody knows gets an answer.
func (*planner) Subjects() []string { return []string{bus.AllEvents} }

// Accept records a request with its place. Only then is it accepted.
func (p *planner) Accept(ctx context.Context, m bus.Stored) (*stage.Signal, error) {
	e, err := bus.Decode(m.Header, m.Body)
	if err == nil && isNews(e.Source(), events.NameOf(e.Type())) {
		return nil, nil
	}
	in := intake.Event{Cause: intake.CauseOf(e)}
	if err == nil {
		in, err = intake.Read(m.Subject, e, p.Config.Limits.DocumentBytes)
	}
	if err == nil {
		err = p.record(ctx, in, m)
	}
	if err == nil {
		if !in.Name.IsRequest() {
			return nil, nil
		}
		return &stage.Signal{Task: lifecycle.PlanTask(in.Ref, in.Cause.Key), EventID: in.Cause.ID}, nil
	}
	f := fault.Of(err)
	if f.Kind != fault.KindPermanent {
		return nil, err
	}
	ref := intake.ReplyTo(m.Subject)
	log := p.Logger(ref, 0)
	log.Warn().Str("reason", string(f.Reason)).Str("error", state.Clip(f.Error())).Msg("rejected an event")
	return nil, p.Commit(ctx, func(tx *state.Tx) error {
		lifecycle.TurnAway(tx, ref, in.Cause, f)
		return nil
	})
}

// isNews reports whether an event only tells of something. Whoever sent it, it asks for nothing and gets no answer.
func isNews(source string, name events.Name) bool {
	switch name {
	case events.RequestPlanned, events.ServiceDegraded, events.ServiceRecovered:
		return true
	}
	return name.IsOutcome() || lifecycle.IsOwnSource(source) && !name.IsRequest()
}

func (p *planner) record(ctx context.Context, in intake.Event, m bus.Stored) error {
	var known *state.Request
	err := p.Store.View(ctx, func(tx *state.Tx) (err error) {
		known, err = in.Find(tx)
		return err
	})
	if known != nil || err != nil {
		return err
	}
	place, err := p.Bus.Place(ctx, m)
	if err == nil {
		place, err = in.FirstPlace(ctx, p.Bus, place)
	}
	if err != nil {
		return err
	}
	return p.Commit(ctx, func(tx *state.Tx) error {
		if known, err := in.Find(tx); known != nil || err != nil {
			return err
		}
		req, err := in.Record(tx, place)
		if err != nil || req.By.Via != api.ViaNATS || !in.Name.IsRequest() {
			return err
		}
		// The refusal is recorded, so that no later delivery of the same message is taken after all.
		if err := p.admit(in.Ref.Namespace, m.Time); err != nil {
			tx.CancelTask(lifecycle.PlanTask(in.Ref, in.Cause.Key))
			lifecycle.Reject(tx, req, fault.Of(err))
		}
		return nil
	})
}

// admit goes by when a request was sent, so that the backlog of an outage is no flood.
func (p *planner) admit(namespace string, sent time.Time) error {
	if err := p.Scope.Admit(namespace); err != nil {
		return err
	}
	if err := p.rates.Take(namespace, sent); err != nil {
		return fmt.Errorf("%w, under a new id", err)
	}
	return nil
}
