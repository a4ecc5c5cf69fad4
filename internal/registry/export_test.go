package registry

import (
	"context"
	"net"
	"net/http"
)

// SendForeignTo has every other registry's name lead to one address.
func (c *Client) SendForeignTo(address string) {
	c.guarded = &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
}
