package planner

import "context"

// duties lists what a planner runs besides its stage and the API. Each returns once ctx ends, or with an error that ends the process.
func (p *planner) duties() []func(ctx context.Context) error {
	return []func(context.Context) error{}
}
