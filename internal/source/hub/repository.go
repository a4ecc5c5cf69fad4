package hub

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

const (
	publicEndpoint   = "https://huggingface.co"
	endpointVariable = "HF_ENDPOINT"
	tokenVariable    = "HF_TOKEN"
)

// repository is a reference, and the way to reach it.
type repository struct {
	reference
	client      web.Client
	credentials source.Credentials
	// foreign means that the endpoint is not the one that the credentials are for.
	foreign bool
	token   string
}

func (h *hub) repository(uri string) (repository, error) {
	ref, err := parse(uri)
	if err != nil {
		return repository{}, err
	}
	r := repository{reference: ref, client: h.client, credentials: h.credentials}
	chosen := parseEndpoint(cmp.Or(strings.TrimSpace(h.credentials.Get(endpointVariable)), publicEndpoint))
	if chosen == nil {
		return repository{}, fault.Permanent(fault.InvalidSource, "the endpoint for %s is not an HTTP URL; %s", uri, h.credentials.Advice(endpointVariable))
	}
	// The path counts too: one host may serve several parties' mirrors.
	if r.endpoint != nil && (!web.SameOrigin(r.endpoint, chosen) || r.endpoint.Path != chosen.Path) {
		r.foreign = true
		return r, nil
	}
	r.endpoint, r.token = chosen, findToken(h.credentials)
	if !httpguts.ValidHeaderFieldValue(r.token) {
		return repository{}, fault.Permanent(fault.SourceDenied, "the token for %s is not one line of text; %s", uri, h.credentials.Advice(tokenVariable))
	}
	return r, nil
}

// findToken reads the file each time, so that a process that runs for long sees a new login.
func findToken(c source.Credentials) string {
	token := c.Get(tokenVariable, "HUGGING_FACE_HUB_TOKEN")
	if token == "" && c.Ambient {
		data, _ := os.ReadFile(tokenPath(c)) // Most users have none.
		token = string(data)
	}
	return strings.TrimSpace(token)
}

func tokenPath(c source.Credentials) string {
	for _, place := range []struct{ variable, under string }{
		{"HF_TOKEN_PATH", ""}, {"HF_HOME", "token"}, {"XDG_CACHE_HOME", "huggingface/token"}, {"HOME", ".cache/huggingface/token"},
	} {
		if start := c.Get(place.variable); start != "" {
			return filepath.Join(start, place.under)
		}
	}
	return ""
}

// url escapes each segment whole, slashes included.
func (r repository) url(segments ...string) *url.URL {
	u := *r.endpoint
	u.RawPath = u.EscapedPath()
	for _, segment := range segments {
		u.Path += "/" + segment
		u.RawPath += "/" + url.PathEscape(segment)
	}
	return &u
}

func (r repository) apiURL(call, revision string) *url.URL {
	return r.url(append(strings.Split("api/models/"+r.id, "/"), call, revision)...)
}

// fileURL takes a file's Key.
func (r repository) fileURL(key string) *url.URL {
	return r.url(strings.Split(r.id+"/resolve/"+key, "/")...)
}

// do sends a request to the endpoint, and returns an answer that is no refusal.
func (r repository) do(ctx context.Context, req web.Request) (*http.Response, error) {
	if r.token != "" {
		req.Private = http.Header{"Authorization": {"Bearer " + r.token}}
	}
	resp, err := r.client.Do(ctx, req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode < 400 || resp.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return resp, nil
	}
	web.Discard(resp)
	return nil, r.refusal(req.Name, resp)
}
