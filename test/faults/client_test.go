//go:build e2e && linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

const tryFor = 3 * time.Second

// client is the systems that send requests. Each sends the same event again until it is acknowledged.
type client struct {
	site *site
	// doors are the planners' URLs.
	doors  []string
	stream jetstream.JetStream

	mu sync.Mutex
	// places holds, by id, where each request is in the history.
	places map[string]int
	ids    []string
}

func (s *site) newClient() *client {
	var urls []string
	for _, m := range s.nats {
		urls = append(urls, "nats://"+m.client)
	}
	conn := must(nats.Connect(strings.Join(urls, ","), nats.Token(secrets[natsToken]), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	s.t.Cleanup(conn.Close)
	return &client{site: s, stream: must(jetstream.New(conn)), places: map[string]int{}}
}

// sent lists the ids of all requests so far.
func (c *client) sent() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ids)
}

// enter puts a request in the history, unless it is a repeat.
func (c *client) enter(r request) (place int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if place, again := c.places[r.ID]; again {
		return place
	}
	if r.weights != "" {
		c.site.origin.publish(r.Wants.WeightsURL, r.weights, r.Ref.Namespace, r.kept)
	}
	r.Sent = time.Now()
	c.site.journal.write(func(h *promises.History) { place, h.Requests = len(h.Requests), append(h.Requests, r.Request) })
	c.places[r.ID], c.ids = place, append(c.ids, r.ID)
	return place
}

// send returns a function that returns once the request is acknowledged, or ctx ends.
func (c *client) send(ctx context.Context, r request) (deliver func()) {
	place := c.enter(r)
	body := must(json.Marshal(map[string]any{
		"specversion": "1.0", "id": r.ID, "source": "faults", "type": r.Name.Type(), "subject": r.Ref.String(), "data": r.data,
	}))
	return func() {
		c.site.journal.notef("client", "sending %s: %s of %s, %+v; over NATS: %t", r.ID, r.Name, r.Ref, r.Wants, r.overNATS)
		for c.try(ctx, r, body) != nil {
			if !stage.Sleep(ctx, 250*time.Millisecond) {
				return
			}
		}
		c.site.journal.notef("client", "%s is accepted", r.ID)
		c.site.journal.write(func(h *promises.History) {
			if accepted := &h.Requests[place].Accepted; accepted.IsZero() {
				*accepted = time.Now()
			}
		})
	}
}

func (c *client) try(ctx context.Context, r request, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, tryFor)
	defer cancel()
	if r.overNATS {
		// With no Nats-Msg-Id, each repeat reaches the planner.
		_, err := c.stream.Publish(ctx, r.Ref.Subject(r.Name), body)
		return err
	}
	_, err := c.call(ctx, http.MethodPost, "/v1/events", body, http.StatusAccepted)
	return err
}

// call asks any planner, and notes its answer as an output.
func (c *client) call(ctx context.Context, method, path string, body []byte, want int) ([]byte, error) {
	req := must(http.NewRequestWithContext(ctx, method, c.doors[rand.N(len(c.doors))]+path, bytes.NewReader(body)))
	req.Header = http.Header{"Authorization": {"Bearer " + secrets[apiToken]}, "Content-Type": {events.ContentType}}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	c.site.journal.output("the answer to "+method+" "+path, text)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s: %s", response.Status, text)
	}
	return text, err
}

// natsLeader is the node that leads the stream, or nil.
func (c *client) natsLeader() *member {
	ctx, cancel := context.WithTimeout(c.site.t.Context(), time.Second)
	defer cancel()
	stream, err := c.stream.Stream(ctx, events.Stream)
	for _, m := range c.site.nats {
		if err == nil && stream.CachedInfo().Cluster != nil && stream.CachedInfo().Cluster.Leader == m.name {
			return m
		}
	}
	return nil
}

// readStream returns every message.
func (c *client) readStream() (messages []promises.Event) {
	ctx := c.site.t.Context()
	testkit.Eventually(c.site.t, "the whole stream", func() error {
		stream, err := c.stream.Stream(ctx, events.Stream)
		for err == nil && uint64(len(messages)) < stream.CachedInfo().State.LastSeq {
			var m *jetstream.RawStreamMsg
			if m, err = stream.GetMsg(ctx, uint64(len(messages)+1)); err == nil {
				messages = append(messages, promises.Event{Subject: m.Subject, Body: m.Data})
			}
		}
		return err
	})
	return messages
}
