package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	jsonType               = "application/json"
	noLimit  time.Duration = 0
)

func namespacePath(namespace string) string { return "/v1/namespaces/" + url.PathEscape(namespace) }

func servicePath(ref events.Ref) string {
	return namespacePath(ref.Namespace) + "/services/" + url.PathEscape(ref.Kind) + "/" + url.PathEscape(ref.Name)
}

// Info describes the server.
func (c *Client) Info(ctx context.Context) (api.Info, error) {
	return fetch[api.Info](ctx, c, get("/v1/info", quickSilence))
}

// List returns the services of a namespace, or of all if it is empty.
func (c *Client) List(ctx context.Context, namespace string) ([]api.Status, error) {
	path := "/v1/services"
	if namespace != "" {
		path = namespacePath(namespace) + "/services"
	}
	return fetch[[]api.Status](ctx, c, get(path, quickSilence))
}

// Status describes a service's newest revision.
func (c *Client) Status(ctx context.Context, ref events.Ref) (api.Status, error) {
	return fetch[api.Status](ctx, c, get(servicePath(ref), quickSilence))
}

// History describes a service's revisions, oldest first.
func (c *Client) History(ctx context.Context, ref events.Ref) ([]api.Status, error) {
	return fetch[[]api.Status](ctx, c, get(servicePath(ref)+"/history", quickSilence))
}

// Diff compares two revisions. A to of 0 is the newest, and a from of 0 the one before to.
func (c *Client) Diff(ctx context.Context, ref events.Ref, from, to int) (api.Diff, error) {
	query := url.Values{"from": {strconv.Itoa(from)}, "to": {strconv.Itoa(to)}}
	return fetch[api.Diff](ctx, c, get(servicePath(ref)+"/diff?"+query.Encode(), quickSilence))
}

// Export returns a revision's document with its pins; with 0, that of the latest to succeed.
func (c *Client) Export(ctx context.Context, ref events.Ref, revision int) (api.Export, error) {
	path := servicePath(ref) + "/export"
	if revision > 0 {
		path += "?revision=" + strconv.Itoa(revision)
	}
	// The server may have to read a whole model for its digest.
	return fetch[api.Export](ctx, c, get(path, noLimit))
}

// Plan says what applying a document would do.
func (c *Client) Plan(ctx context.Context, namespace string, r api.PlanRequest) (api.Plan, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return api.Plan{}, err
	}
	return paced(ctx, c, func() (api.Plan, error) {
		return fetch[api.Plan](ctx, c, post(namespacePath(namespace)+"/plan", jsonType, body, slowSilence))
	})
}

// Collect reclaims the unused models of a namespace, or of all if it is empty.
func (c *Client) Collect(ctx context.Context, namespace string, dryRun bool) ([]api.Collected, error) {
	path := "/v1/gc"
	if namespace != "" {
		path = namespacePath(namespace) + "/gc"
	}
	return fetch[[]api.Collected](ctx, c, post(path+"?dryRun="+strconv.FormatBool(dryRun), jsonType, nil, 6*slowSilence))
}

// Events passes on a service's CloudEvents, oldest first and as the server wrote them.
func (c *Client) Events(ctx context.Context, ref events.Ref, follow bool, each func(json.RawMessage) error) error {
	err := stream(ctx, c, servicePath(ref)+"/events", url.Values{}, follow, each)
	if err == nil && follow {
		return c.hungUp()
	}
	return err
}

// LogQuery selects log lines. The zero value is all of the model server's own log.
type LogQuery struct {
	Stage    events.Stage
	Revision int
	// Component is one of a graph's, in place of all.
	Component string
	// Tail, if positive, skips all but that many of the lines written so far.
	Tail   int
	Follow bool
}

// Logs passes on a service's log lines.
func (c *Client) Logs(ctx context.Context, ref events.Ref, q LogQuery, each func(api.LogLine) error) error {
	query := url.Values{}
	if q.Stage != "" {
		query.Set("stage", string(q.Stage))
	}
	if q.Revision > 0 {
		query.Set("revision", strconv.Itoa(q.Revision))
	}
	if q.Component != "" {
		query.Set("component", q.Component)
	}
	if q.Tail > 0 {
		query.Set("tail", strconv.Itoa(q.Tail))
	}
	err := stream(ctx, c, servicePath(ref)+"/logs", query, q.Follow, each)
	// A profiler's log ends with its work. Any other is followed for ever.
	if finite := ref.Kind == events.KindSizingRequest && q.Stage == ""; err == nil && q.Follow && !finite {
		return c.hungUp()
	}
	return err
}

func stream[T any](ctx context.Context, c *Client, path string, query url.Values, follow bool, each func(T) error) error {
	if follow {
		query.Set("follow", "true")
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	// A pager may stop reading for as long as it likes, and a followed stream may be quiet.
	return c.send(ctx, get(path, noLimit), func(resp *http.Response) error { return eachLine(c, resp, each) })
}
