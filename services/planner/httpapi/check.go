package httpapi

import (
	"net/http"

	"github.com/slipway-ml/slipway/internal/check"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

// postCheck answers 200 whatever the checks find.
func (s *Server) postCheck(w http.ResponseWriter, r *http.Request) error {
	namespace := r.URL.Query().Get("namespace")
	if err := events.ModelService(namespace, "any").Validate(); err != nil && namespace != "" {
		return fault.Permanent(fault.InvalidRequest, "%w", err)
	}
	ctx, cancel := s.untilStopped(r)
	defer cancel()
	report := check.Process{Name: check.Planner, Config: s.env.Config, Bus: s.env.Bus, Store: s.env.Store}.Run(ctx, namespace)
	if ctx.Err() != nil {
		return fault.Transient(fault.Unavailable, "the planner is stopping; ask again")
	}
	return reply(w, http.StatusOK, report)
}
