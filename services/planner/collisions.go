package planner

import "context"

// rescueCollisions keeps one team's Nats-Msg-Id from costing another its request.
func (p *planner) rescueCollisions(ctx context.Context) error {
	stop, err := p.Bus.RescueCollisions(ctx, func(err error) { p.Log.Warn().Err(err).Msg("cannot tell whether the stream has dropped a message") })
	if err != nil {
		return err
	}
	defer stop()
	<-ctx.Done()
	return nil
}
