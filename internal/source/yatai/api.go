package yatai

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// The variables that say which server is asked, and by whom.
const (
	EndpointVariable     = "YATAI_ENDPOINT"
	TokenVariable        = "YATAI_API_TOKEN"
	OrganizationVariable = "YATAI_ORGANIZATION"
	ClusterVariable      = "YATAI_CLUSTER_NAME"
)

const (
	component      = "yatai-image-builder"
	maxAnswerBytes = 16 << 20
	patience       = 30 * time.Second
)

// api makes the calls that carry the token.
type api struct {
	client      web.Client
	credentials source.Credentials
	// asComponent is set once the token is known to be a component's, which looks like a user's.
	asComponent atomic.Bool
}

func (a *api) endpoint() (*url.URL, error) {
	text := strings.TrimSpace(a.credentials.Get(EndpointVariable))
	if text == "" {
		return nil, fault.Permanent(fault.CredentialsNotFound, "no Yatai server is known; the operator can set yatai.endpoint, or %s",
			a.credentials.Advice(EndpointVariable+" and "+TokenVariable))
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.RawQuery != "" {
		return nil, fault.Permanent(fault.InvalidSource, "the Yatai server's address is no HTTP URL; check yatai.endpoint, or %s", a.credentials.Advice(EndpointVariable))
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api/v1") + "/api/v1"
	return u, nil
}

func (a *api) token() string { return strings.TrimSpace(a.credentials.Get(TokenVariable)) }

// bare reports whether the token does not say whose it is.
func (a *api) bare() bool { return a.token() != "" && strings.Count(a.token(), ":") != 2 }

func (a *api) cluster() string { return cmp.Or(a.credentials.Get(ClusterVariable), "default") }

func (a *api) headers(asComponent bool) (http.Header, error) {
	token := a.token()
	if asComponent && a.bare() {
		token = component + ":" + a.cluster() + ":" + token
	}
	header := http.Header{}
	for name, value := range map[string]string{
		"X-Yatai-Api-Token":    token,
		"X-Yatai-Organization": a.credentials.Get(OrganizationVariable),
		"Nv-Ngc-Org":           cmp.Or(a.credentials.Get("YATAI_NGC_ORG"), "default"),
		"Nv-Actor-Id":          cmp.Or(a.credentials.Get("YATAI_ACTOR_ID"), "default"),
	} {
		if !httpguts.ValidHeaderFieldValue(value) {
			return nil, fault.Permanent(fault.InvalidSource, "the value for Yatai's header %s has a control character; %s", name, a.credentials.Advice("the YATAI_ variables"))
		}
		if value != "" {
			header.Set(name, value)
		}
	}
	return header, nil
}

// call makes a request to a path of the API, and returns an answer of 2xx. The headers follow no redirect to another host.
func (a *api) call(ctx context.Context, req web.Request, path string) (*http.Response, error) {
	endpoint, err := a.endpoint()
	if err != nil {
		return nil, err
	}
	req.URL = endpoint.JoinPath(path)
	var first error
	for asComponent := a.asComponent.Load(); ; asComponent = true {
		if req.Private, err = a.headers(asComponent); err != nil {
			return nil, err
		}
		resp, err := a.client.Do(ctx, req)
		if err != nil {
			return nil, err
		}
		if denied := resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden; denied {
			web.Discard(resp)
			first = cmp.Or[error](first, fault.Permanent(fault.SourceDenied, "Yatai at %s answers %d for %s; %s",
				endpoint.Host, resp.StatusCode, req.Name, a.credentials.Advice(TokenVariable+" and "+OrganizationVariable)))
			if asComponent || !a.bare() {
				return nil, first
			}
			continue
		}
		if resp.StatusCode/100 == 2 {
			a.asComponent.Store(asComponent)
			return resp, nil
		}
		web.Discard(resp)
		if resp.StatusCode == http.StatusNotFound {
			return nil, fault.Permanent(fault.SourceNotFound, "Yatai at %s has no %s; check the name and the organization, or push it", endpoint.Host, req.Name)
		}
		return nil, web.StatusFault(req.Name, resp)
	}
}

// record is what Yatai says of a Bento or a model.
type record struct {
	UID              string `json:"uid"`
	Version          string `json:"version"`
	CreatedAt        string `json:"created_at"`
	BuildAt          string `json:"build_at"`
	UploadStatus     string `json:"upload_status"`
	UploadStartedAt  string `json:"upload_started_at"`
	UploadFinishedAt string `json:"upload_finished_at"`
	Strategy         string `json:"transmission_strategy"`
	SignedURL        string `json:"presigned_download_url"`
	Manifest         struct {
		SizeBytes float64 `json:"size_bytes"`
	} `json:"manifest"`
	// upload changes with the upload, and with nothing else: not with a label, say.
	upload string
}

func (r record) presigned() bool { return r.Strategy == "presigned_url" }

func (a *api) ask(ctx context.Context, o object, method, path string) (record, error) {
	resp, err := a.call(ctx, web.Request{Name: o.uri, Method: method}, path)
	if err != nil {
		return record{}, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(web.Impatient(resp.Body, patience), maxAnswerBytes))
	if err != nil {
		return record{}, cmp.Or[error](context.Cause(ctx), fault.Transient(fault.SourceUnavailable, "Yatai's answer for %s broke off", o.uri))
	}
	// The cause is left out, since it may quote a signed URL. A field of another type is done without.
	var rec record
	if _, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &rec)); malformed || rec == (record{}) {
		return record{}, fault.Permanent(fault.InvalidSource, "the answer for %s is not Yatai's; check yatai.endpoint, or %s", o.uri, a.credentials.Advice(EndpointVariable))
	}
	return rec, nil
}

// record returns that of a finished upload.
func (a *api) record(ctx context.Context, o object) (record, error) {
	rec, err := a.ask(ctx, o, http.MethodGet, o.path())
	switch {
	case err != nil:
		return record{}, err
	case rec.UploadStatus == "pending", rec.UploadStatus == "uploading":
		return record{}, fault.Transient(fault.SourceUnavailable, "the upload of %s has not finished: it is %s", o.uri, rec.UploadStatus)
	case rec.UploadStatus == "failed":
		return record{}, fault.Permanent(fault.SourceNotFound, "the upload of %s failed; push it again", o.uri)
	}
	endpoint, err := a.endpoint()
	if err != nil {
		return record{}, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %.0f", []string{
		source.Redact(endpoint.String()), a.credentials.Get(OrganizationVariable), o.uri,
		rec.UID, rec.Version, rec.CreatedAt, rec.BuildAt, rec.UploadStartedAt, rec.UploadFinishedAt,
	}, rec.Manifest.SizeBytes))
	rec.upload = fmt.Sprintf("%x", sum[:16])
	return rec, nil
}
