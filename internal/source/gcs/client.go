package gcs

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	"google.golang.org/api/storage/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

const googleEndpoint = "https://storage.googleapis.com"

// silent replaces the libraries' logger, which a variable can make print tokens.
func silent() *slog.Logger { return slog.New(slog.DiscardHandler) }

type client struct {
	// first is who requests are made as, and second who they are made as once fallback says so.
	first, second *storage.Service
	fallback      *bucket.Fallback
	advice        string
}

func newClient(transport *http.Transport, creds source.Credentials) (*client, error) {
	endpoint, err := endpointOf(creds)
	if err != nil {
		return nil, err
	}
	connect := func(token *bucket.Token) (*storage.Service, error) {
		return storage.NewService(context.Background(), option.WithEndpoint(endpoint+"/storage/v1/"), option.WithLogger(silent()),
			option.WithHTTPClient(bucket.Client(headers{transport, token})))
	}
	id := identity{transport: transport, creds: creds}
	c := &client{advice: id.advice()}
	given, err := id.given()
	if err != nil {
		return nil, err
	}
	if c.first, err = connect(given); err != nil || given != nil {
		return c, err
	}
	if found := id.ambient(endpoint == googleEndpoint); found != nil {
		c.fallback = &bucket.Fallback{Expected: creds.Get("GCE_METADATA_HOST") != "", Find: func(ctx context.Context) error {
			_, err := found.Get(ctx)
			return err
		}}
		c.second, err = connect(found)
	}
	return c, err
}

func endpointOf(creds source.Credentials) (string, error) {
	endpoint := creds.Get("STORAGE_EMULATOR_HOST")
	if endpoint == "" {
		return googleEndpoint, nil
	}
	if !strings.Contains(endpoint, "://") {
		endpoint = "http://" + endpoint
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return "", fault.Permanent(fault.InvalidSource, "the endpoint is not HOST:PORT or a URL; %s", creds.Advice("STORAGE_EMULATOR_HOST"))
	}
	return u.Scheme + "://" + u.Host, nil
}

func (c *client) api(identified bool) *storage.Service {
	if identified {
		return c.second
	}
	return c.first
}

func call[Out any](ctx context.Context, c *client, at bucket.Location, request func(*storage.Service) (Out, error)) (out Out, err error) {
	err = c.fallback.Do(ctx, func(identified bool) error {
		out, err = request(c.api(identified))
		return c.explain(at, err)
	})
	return out, err
}

func (c *client) explain(at bucket.Location, err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*googleapi.Error](err); ok {
		a := &bucket.Answer{Status: failed.Code, Header: failed.Header}
		if len(failed.Errors) > 0 {
			a.Code = failed.Errors[0].Reason
		}
		err = a
	}
	return bucket.Explain(at.Name, err, c.advice)
}

// headers adds those that the library does not let a call set.
type headers struct {
	next http.RoundTripper
	// token is nil for anonymous requests.
	token *bucket.Token
}

func (h headers) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.URL.Query().Get("alt") == "media" {
		// Otherwise an object stored with gzip is unpacked on the way, and matches neither size nor checksum.
		req.Header.Set("Accept-Encoding", "gzip")
	}
	if h.token != nil {
		token, err := h.token.Get(req.Context())
		if err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return h.next.RoundTrip(req)
}
