package httpapi

import (
	"context"
	"net/http"
	"reflect"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/auth"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

// noWait is the wait of a request that has no ?wait.
const noWait time.Duration = -1

// distrustWatchAfter is how often a request is looked at though nothing was heard: a watch on an etcd since lost may stay silent.
const distrustWatchAfter = 30 * time.Second

func waitOf(r *http.Request) (time.Duration, error) {
	if !r.URL.Query().Has("wait") {
		return noWait, nil
	}
	wait, err := time.ParseDuration(r.URL.Query().Get("wait"))
	if err != nil || wait < 0 {
		return 0, fault.Permanent(fault.InvalidRequest, "wait must be a duration such as 30s or 5m")
	}
	return wait, nil
}

func (s *Server) postEvent(w http.ResponseWriter, r *http.Request) error {
	wait, err := waitOf(r)
	if err != nil {
		return err
	}
	limit := s.env.Config.Limits.DocumentBytes
	body, err := readBody(w, r, 2*int64(limit)+16<<10, intake.TooLarge(limit))
	if err != nil {
		return err
	}
	e, err := bus.Decode(r.Header, body)
	if err != nil {
		return err
	}
	in, err := intake.Read("", e, limit)
	if err == nil {
		// Nothing so far has looked at the record, and in.Ref is where the event will go.
		if err := callerOf(r).May(r.Context(), auth.ToSend(in.Name).On(in.Ref.Kind), in.Ref.Namespace); err != nil {
			return err
		}
		err = s.env.Scope.Admit(in.Ref.Namespace)
	}
	if err == nil {
		err = s.door.Submit(r.Context(), in, callerOf(r).Requester())
	}
	if err != nil {
		if f := fault.Of(err); f.Kind == fault.KindPermanent && f.Reason != fault.LimitExceeded && f.Reason != fault.RateLimited {
			return reply(w, http.StatusUnprocessableEntity, lifecycle.Rejection(in.Ref, in.Cause, f))
		}
		return err
	}
	req, status, err := s.look(r.Context(), in.Ref.Namespace, in.Cause.Key)
	if err != nil {
		return err
	}
	return s.answer(w, r, req, status, wait)
}

func (s *Server) getRequest(w http.ResponseWriter, r *http.Request) error {
	wait, err := waitOf(r)
	if err != nil {
		return err
	}
	req, status, err := s.requestOf(r)
	if err != nil {
		return err
	}
	return s.answer(w, r, req, status, wait)
}

// requestOf finds the request of the path, for a caller who may get its kind.
func (s *Server) requestOf(r *http.Request) (*state.Request, api.Status, error) {
	req, status, err := s.look(r.Context(), r.PathValue("namespace"), r.PathValue("key"))
	if err == nil {
		err = callerOf(r).May(r.Context(), auth.Get.On(req.Ref.Kind), req.Ref.Namespace)
	}
	return req, status, err
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, req *state.Request, status api.Status, wait time.Duration) (err error) {
	w.Header().Set("Location", "/v1/namespaces/"+req.Ref.Namespace+"/requests/"+req.Cause.Key)
	if wait == noWait && (r.Method == http.MethodPost || status.Request.Outcome == "") {
		return reply(w, http.StatusAccepted, status)
	}
	ctx, stop := s.untilStopped(r)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if status.Request.Outcome == "" {
		watch := s.env.Store.WatchOutcome
		if req.ExternalKey != "" {
			watch = s.env.Store.WatchProgress // its outcome is that of the revision that uses it
		}
		changes := watch(ctx, req)
		for status.Request.Outcome == "" && ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-changes:
			}
			if req, status, err = s.lookAgain(r.Context(), req); err != nil {
				return err
			}
		}
	}
	return reply(w, outcomeCode(status.Request.Outcome), status)
}

func outcomeCode(outcome events.Name) int {
	switch outcome {
	case "":
		return http.StatusGatewayTimeout
	case events.StageFailed, events.RequestRejected:
		return http.StatusUnprocessableEntity
	case events.RequestSuperseded:
		return http.StatusConflict
	}
	return http.StatusOK
}

func (s *Server) look(ctx context.Context, namespace, key string) (req *state.Request, status api.Status, err error) {
	err = s.env.Store.View(ctx, func(tx *state.Tx) error {
		req, status, err = findRequest(tx, namespace, key)
		return err
	})
	return req, status, err
}

// lookAgain is look for a request that has been seen, and mostly takes one round trip.
func (s *Server) lookAgain(ctx context.Context, seen *state.Request) (req *state.Request, status api.Status, err error) {
	err = s.env.Store.View(ctx, func(tx *state.Tx) error {
		tx.PrefetchProgress(seen)
		req, status, err = findRequest(tx, seen.Ref.Namespace, seen.Cause.Key)
		return err
	})
	return req, status, err
}

func findRequest(tx *state.Tx, namespace, key string) (*state.Request, api.Status, error) {
	req := tx.Request(namespace, key)
	if req == nil {
		return nil, api.Status{}, fault.Permanent(fault.NotFound, "there is no such request; use the Location that POST /v1/events answered with")
	}
	return req, lifecycle.RequestStatus(tx, req), nil
}

func (s *Server) streamProgress(w http.ResponseWriter, r *http.Request) error {
	ctx, stop := s.untilStopped(r)
	defer stop()
	req, status, err := s.requestOf(r)
	if err != nil {
		return err
	}
	reports, err := s.env.Bus.Progress(ctx, req.Ref)
	if err != nil {
		return err
	}
	changes := s.env.Store.WatchProgress(ctx, req)
	out := &lines[api.Update]{w: w}
	out.send(api.Update{Status: &status})
	for beat, doubt := time.Tick(heartbeatEvery), time.Tick(distrustWatchAfter); status.Request.Outcome == ""; {
		select {
		case <-ctx.Done():
			return nil
		case <-beat:
			out.send(api.Update{}) // or each client of a long queue would ask anew every few seconds
			continue
		case report := <-reports:
			if report.Revision == status.Revision {
				out.send(api.Update{Progress: &report})
			}
			continue
		case <-changes:
		case <-doubt:
		}
		var now api.Status
		if req, now, err = s.lookAgain(ctx, req); err != nil {
			return out.end(err)
		}
		if !reflect.DeepEqual(now, status) {
			status = now
			out.send(api.Update{Status: &status})
		}
	}
	return nil
}
