//go:build e2e && linux

package faults

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

const askEvery = 500 * time.Millisecond

// startWitness hears from each replica as it becomes ready, and knows its end by that of its connection.
func (s *site) startWitness() (address string) {
	listener := must(net.Listen("tcp", net.JoinHostPort(s.target.host(), "0")))
	s.t.Cleanup(func() { _ = listener.Close() })
	go accept(listener, func(conn net.Conn) {
		var self promises.Self
		if json.NewDecoder(conn).Decode(&self) != nil {
			return
		}
		var place int
		s.journal.write(func(h *promises.History) {
			place, h.Replicas = len(h.Replicas), append(h.Replicas, promises.Replica{Self: self, Up: time.Now()})
		})
		s.journal.notef("witness", "up: %+v", self)
		_, _ = conn.Write([]byte{1}) // if it has gone, the copy ends at once
		_, _ = io.Copy(io.Discard, conn)
		s.journal.write(func(h *promises.History) { h.Replicas[place].Down = time.Now() })
		s.journal.notef("witness", "down: %+v", self)
	})
	return listener.Addr().String()
}

var asker = &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// ask notes what answers at a service's address, if it has had one.
func (s *site) ask(ref events.Ref) promises.Self {
	answer := promises.Answer{Ref: ref, Asked: time.Now()}
	url := s.target.url(ref, s.record.url(ref))
	if url == "" {
		return answer.Self
	}
	if response, err := asker.Get(url); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&answer.Self) // else there is no answer
	}
	s.journal.write(func(h *promises.History) { h.Answers = append(h.Answers, answer) })
	return answer.Self
}

// keepAsking is a user of the service.
func (s *site) keepAsking(ctx context.Context, ref events.Ref) {
	for stage.Sleep(ctx, askEvery) {
		s.ask(ref)
	}
}
