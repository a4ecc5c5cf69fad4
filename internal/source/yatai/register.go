package yatai

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
	"github.com/slipway-ml/slipway/internal/version"
)

const registerEvery = 5 * time.Minute

// Register tells Yatai, at once and every five minutes until ctx ends, that its cluster has
// an image builder. A failure is only logged. It returns at once without an endpoint and a token.
func Register(ctx context.Context, cfg config.Config, log zerolog.Logger) {
	if cfg.Yatai.Endpoint != "" && cfg.Yatai.Token != "" {
		// The address is the operator's own, and no redirect is followed.
		transport := netguard.Open().Transport()
		defer transport.CloseIdleConnections()
		keepRegistered(ctx, transport, cfg, log)
	}
}

func keepRegistered(ctx context.Context, transport http.RoundTripper, cfg config.Config, log zerolog.Logger) {
	a := &api{client: web.NewClient(transport), credentials: source.Credentials{From: "the yatai settings", Vars: map[string]string{
		EndpointVariable: cfg.Yatai.Endpoint, TokenVariable: cfg.Yatai.Token, OrganizationVariable: cfg.Yatai.Organization, ClusterVariable: cfg.Yatai.Cluster,
	}}}
	a.asComponent.Store(true)
	for ticks := time.Tick(registerEvery); ; {
		if err := a.register(ctx, cfg.Kubernetes.Namespace); err != nil && ctx.Err() == nil {
			log.Warn().Err(err).Msg("could not register with Yatai")
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (a *api) register(ctx context.Context, namespace string) error {
	labels := map[string]string{"app.kubernetes.io/name": component}
	body, err := json.Marshal(map[string]any{
		"name": "image-builder", "version": version.String(), "kube_namespace": namespace, "selector_labels": labels,
		"manifest": map[string]any{"selector_labels": labels, "latest_crd_version": "v1alpha1"},
	})
	if err != nil {
		return err
	}
	resp, err := a.call(ctx, web.Request{
		Name: "cluster " + a.cluster(), Method: http.MethodPost, Body: body,
		Public: http.Header{"Content-Type": {"application/json"}}, Final: func(*http.Response) bool { return true },
	}, "clusters/"+url.PathEscape(a.cluster())+"/yatai_components")
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
