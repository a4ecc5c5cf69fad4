// Package client speaks to Slipway's HTTP API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// How long a server may be silent before a call counts as unanswered.
const (
	quickSilence = 30 * time.Second
	// slowSilence is for calls that make the server wait on an origin or the registry.
	slowSilence = 5 * time.Minute
)

// Client calls one server. It is safe for concurrent use.
type Client struct {
	// OnOutage, if set, is told when a call starts to wait for a server that has gone away.
	OnOutage func(error)

	server string
	token  func() (string, error)
	http   *http.Client
	// met is set once the server has answered. Until then, nothing is retried.
	met  atomic.Bool
	pace pace
}

// New returns a client of the server at an http or https URL.
func New(server string, o Options) (*Client, error) {
	u, err := url.Parse(server)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("the server must be a URL such as http://127.0.0.1:7420, with no user, password or query")
	}
	if _, err := o.token(); err != nil {
		return nil, err
	}
	transport, err := o.transport()
	if err != nil {
		return nil, err
	}
	return &Client{
		server: strings.TrimRight(server, "/"),
		token:  o.token,
		pace:   pace{turn: make(chan struct{}, 1)},
		// A redirect would take the token to an address that it was not given for.
		http: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}, nil
}

// Server is the server's URL.
func (c *Client) Server() string { return c.server }

// call is one HTTP exchange.
type call struct {
	method      string
	path        string
	contentType string
	body        io.Reader
	size        int64
	// silence ends the call once no byte has moved for that long. Zero is no limit.
	silence time.Duration
}

func get(path string, silence time.Duration) call {
	return call{method: http.MethodGet, path: path, silence: silence}
}

func post(path, contentType string, body []byte, silence time.Duration) call {
	return call{
		method: http.MethodPost, path: path, contentType: contentType,
		body: bytes.NewReader(body), size: int64(len(body)), silence: silence,
	}
}

// send hands the answer to read, whatever its status code.
func (c *Client) send(ctx context.Context, x call, read func(*http.Response) error) error {
	callCtx, dog := watch(ctx, x.silence)
	defer dog.stop()

	var body io.Reader
	sent := &watchedReader{r: x.body, dog: dog}
	if x.size > 0 {
		body = sent
	}
	req, err := http.NewRequestWithContext(callCtx, x.method, c.server+x.path, body)
	if err != nil {
		return err
	}
	req.ContentLength = x.size
	if x.contentType != "" {
		req.Header.Set("Content-Type", x.contentType)
	}
	token, err := c.token()
	if err != nil {
		return err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if local := sent.failure(); local != nil {
			return local
		}
		return c.unreachable(ctx, callCtx, err)
	}
	defer resp.Body.Close()
	c.met.Store(true)

	received := &watchedReader{r: resp.Body, dog: dog}
	resp.Body = io.NopCloser(received)
	err = read(resp)
	if broken := received.failure(); err != nil && broken != nil {
		return c.unreachable(ctx, callCtx, broken)
	}
	return err
}

func (c *Client) unreachable(ctx, callCtx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if cause := context.Cause(callCtx); cause != nil {
		err = cause
	} else if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return &UnreachableError{Server: c.server, Err: err}
}

// fetch makes a call whose answer is one JSON value.
func fetch[T any](ctx context.Context, c *Client, x call) (T, error) {
	var value T
	err := c.send(ctx, x, func(resp *http.Response) error {
		if err := c.refusal(resp); err != nil {
			return err
		}
		if err := json.NewDecoder(resp.Body).Decode(&value); err != nil {
			return c.foreign(resp)
		}
		return nil
	})
	return value, err
}

// eachLine reads an answer that is one JSON value a line.
func eachLine[T any](c *Client, resp *http.Response, each func(T) error) error {
	if err := c.refusal(resp); err != nil {
		return err
	}
	for lines := json.NewDecoder(resp.Body); ; {
		var value T
		if err := lines.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the answer of %s: %w", c.server, err)
		}
		if err := each(value); err != nil {
			return err
		}
	}
}
