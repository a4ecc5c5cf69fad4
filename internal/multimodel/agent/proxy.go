package agent

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/split"
)

// holdTime is how long a request waits for a replica that is loading its models again.
const holdTime = 15 * time.Second

// Proxy passes a replica's traffic to its server, but for loads and unloads, and only while the server holds its models.
func (a *Agent) Proxy(forwarder *split.Forwarder) http.HandlerFunc {
	address := strings.TrimPrefix(a.o.Server, "http://")
	return func(w http.ResponseWriter, r *http.Request) {
		if !protocol.Guard(a.o.Protocol, w, r) {
			return
		}
		held, cancel := context.WithTimeout(r.Context(), holdTime)
		defer cancel()
		for a.Hold(held) {
			if forwarder.Forward(w, r, address, true) == nil {
				return
			}
			if a.Doubt(); !sleep(held, a.pace.pause) {
				break
			}
		}
		split.Unavailable(w, "the replica is loading its models")
	}
}
