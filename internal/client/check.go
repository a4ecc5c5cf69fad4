package client

import (
	"context"
	"net/url"

	"github.com/slipway-ml/slipway/internal/api"
)

// Check tests the installation, and what a namespace needs unless that is empty.
func (c *Client) Check(ctx context.Context, namespace string) ([]api.Check, error) {
	return fetch[[]api.Check](ctx, c, post("/v1/check?namespace="+url.QueryEscape(namespace), jsonType, nil, slowSilence))
}
