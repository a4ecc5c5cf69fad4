package cli

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/cli/documents"
	"github.com/slipway-ml/slipway/internal/client"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	uploadsAtOnce = 4
	// outageNoticeGap makes one notice of an outage that many requests meet.
	outageNoticeGap = 5 * time.Second
)

// session is a command's work with a server. While it is open, all output goes through its board.
type session struct {
	*app
	client *client.Client
	board  *display.Board
	// packed may own temporary files.
	packed []documents.Packed

	uploadSlots *semaphore.Weighted
	sending     singleflight.Group

	mu         sync.Mutex
	noticed    map[string]bool
	lastOutage time.Time
	labelWidth int
}

func (a *app) open(c *client.Client) *session {
	s := &session{
		app: a, client: c, board: display.NewBoard(a.terminal),
		uploadSlots: semaphore.NewWeighted(uploadsAtOnce), noticed: map[string]bool{},
	}
	c.OnOutage = s.outage
	return s
}

func (s *session) close() {
	s.board.Close()
	discard(s.packed)
}

func (s *session) outage(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastOutage) > outageNoticeGap {
		s.lastOutage = time.Now()
		s.board.Printf("Trying again: %v", err)
	}
}

// paceFor has a batch wait for the server's rate limit, so that it is not left half done. One request alone is refused at once.
func (s *session) paceFor(requests int) {
	if requests > 1 {
		s.client.Pace(func() { s.notice("The server limits the rate of requests, so the rest are sent as it allows.") })
	}
}

// notice prints a line unless it has been printed before.
func (s *session) notice(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.noticed[line] {
		s.noticed[line] = true
		s.board.Printf("%s", line)
	}
}

// align makes room for a service's name in the labels of all rows.
func (s *session) align(ref events.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.labelWidth = max(s.labelWidth, len(shown(ref)))
}

// label starts the row of one step of one service.
func (s *session) label(ref events.Ref, step string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%-*s  %-6s", s.labelWidth, shown(ref), step)
}

// result prints the value with -o json, and else the text, if there is any.
func (s *session) result(value any, text string) error {
	if s.wantsJSON() {
		var err error
		if text, err = jsonLine(value); err != nil {
			return err
		}
	}
	if text == "" {
		return nil
	}
	return s.board.Result(s.out, text)
}

// report prints one service's error and returns its exit code, so that the others can go on.
func (s *session) report(ref events.Ref, err error) int {
	s.board.Printf("Error: %s: %s", shown(ref), s.explain(err))
	return exitCode(err)
}
