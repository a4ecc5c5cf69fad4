package kubernetes

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestTheLookThroughTheGatewayFollowsPrefixAndTLS(t *testing.T) {
	gateway := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS.ServerName != "known.test" || r.Host != "known.test" || r.URL.Path != "/iris/ready" {
			http.NotFound(w, r)
		}
	}))
	defer gateway.Close()
	for host, want := range map[string]bool{"known.test": false, "new.test": true} {
		r := revision.Route{Host: host, Path: "/iris", StripPrefix: true, TLS: &spec.RouteTLS{}}
		if got := newGatewayCheck().lags(t.Context(), gateway.Listener.Addr().String(), r, "/ready"); got != want {
			t.Errorf("%s lags: %v, want %v", host, got, want)
		}
	}
}
