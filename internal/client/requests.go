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
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Source is the CloudEvent source of the CLI's requests.
const Source = "slipway-cli"

// progressSilence is two of the server's heartbeats. A progress stream that misses them is opened anew.
const progressSilence = 10 * time.Second

var errFinished = errors.New("the request has its outcome")

// Receipt is a server's first answer to a request.
type Receipt struct {
	Status api.Status
	// location is where the request's outcome is found.
	location string
}

// Outcome is how the request that a status answers ended. It is empty while that runs.
func Outcome(s api.Status) events.Name {
	if s.Request == nil {
		return ""
	}
	return s.Request.Outcome
}

// Submit sends one request and returns once it is accepted or rejected. Through
// an outage it resends the same event, which the server takes only once.
func (c *Client) Submit(ctx context.Context, ref events.Ref, name events.Name, data any) (Receipt, error) {
	e, err := events.New(Source, ref, name, data)
	if err != nil {
		return Receipt{}, err
	}
	return paced(ctx, c, func() (receipt Receipt, err error) {
		err = c.Persist(ctx, func(func()) (err error) {
			receipt, err = c.submit(ctx, e)
			return err
		})
		return receipt, err
	})
}

func (c *Client) submit(ctx context.Context, e event.Event) (Receipt, error) {
	body, err := json.Marshal(e)
	if err != nil {
		return Receipt{}, fmt.Errorf("encode the request: %w", err)
	}
	var receipt Receipt
	err = c.send(ctx, post("/v1/events", events.ContentType, body, quickSilence), func(resp *http.Response) error {
		answer, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		if err != nil {
			return err
		}
		decoded := json.Unmarshal(answer, &receipt.Status) == nil
		if decoded && Outcome(receipt.Status) != "" {
			return nil
		}
		resp.Body = io.NopCloser(bytes.NewReader(answer))
		if err := c.refusal(resp); err != nil {
			return err
		}
		location, err := url.Parse(resp.Header.Get("Location"))
		if err != nil || location.Path == "" || !decoded {
			return c.foreign(resp)
		}
		// Only the path is kept, so that the token goes to no other host.
		receipt.location = (&url.URL{Path: location.Path}).EscapedPath()
		return nil
	})
	return receipt, err
}

// Await follows a request to its outcome, through outages, and passes on each
// update. It returns the last status that it saw, with an error too.
func (c *Client) Await(ctx context.Context, r Receipt, each func(api.Update)) (api.Status, error) {
	last := r.Status
	if Outcome(last) != "" {
		each(api.Update{Status: &last})
		return last, nil
	}
	take := func(u api.Update) error {
		each(u)
		if u.Status != nil {
			last = *u.Status
		}
		if Outcome(last) != "" {
			return errFinished
		}
		return nil
	}
	err := c.Persist(ctx, func(alive func()) error {
		for {
			heard := false
			err := c.send(ctx, get(r.location+"/progress", progressSilence), func(resp *http.Response) error {
				return eachLine(c, resp, func(u api.Update) error {
					heard = true
					alive()
					return take(u)
				})
			})
			switch {
			case Outcome(last) != "":
				return nil
			case err == nil:
				return c.hungUp()
			case !heard || !errors.Is(err, errSilent):
				return err
			}
		}
	})
	return last, err
}
