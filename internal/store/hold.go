package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-ml/slipway/internal/store/disk"
)

const (
	holdPrefix  = scratchPrefix + "hold-"
	collectLock = "collect.lock"
)

// hold is a file that lists the sums of what its process uses.
//
// The holder lists a sum, waits for any collection under way, and only then
// looks for it. Collect locks, and only then reads the lists. So either
// Collect sees the sum, or the holder sees what Collect left.
type hold struct {
	list, gate *os.File
	cancelled  <-chan struct{}
}

// Hold keeps Collect from removing whatever is added or found through s, until
// release is called or the process dies. Holds may overlap. Once ctx has
// ended, a call that would have to wait for a collection fails instead.
func (s *Store) Hold(ctx context.Context) (release func(), err error) {
	claim, err := s.scratch(holdPrefix)
	if err != nil {
		return nil, err
	}
	h := &hold{cancelled: ctx.Done()}
	release = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.holds = slices.DeleteFunc(s.holds, func(other *hold) bool { return other == h })
		h.list.Close()
		h.gate.Close()
		claim.Release()
	})
	if h.list, err = os.OpenFile(claim.Path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
		h.gate, err = os.OpenFile(s.path(collectLock), os.O_RDONLY|os.O_CREATE, 0o644)
	}
	if err != nil {
		release()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = append(s.holds, h)
	return release, nil
}

// protect puts the file or tree with this sum, and the index entries that name it, under every hold.
func (s *Store) protect(sum string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holds) == 0 {
		return nil
	}
	for _, h := range s.holds {
		if _, err := h.list.WriteString(sum + "\n"); err != nil {
			return err
		}
	}
	for newest := s.holds[len(s.holds)-1]; ; {
		if open, err := disk.Unlocked(newest.gate); open || err != nil {
			return err
		}
		select {
		case <-newest.cancelled:
			return context.Canceled
		case <-time.After(pollInterval):
		}
	}
}

// held returns the sums under the holds of living processes.
func (s *Store) held() (map[string]bool, error) {
	s.sweep()
	names, err := list(s.path("tmp"))
	if err != nil {
		return nil, err
	}
	sums := map[string]bool{}
	for _, name := range names {
		if !strings.HasPrefix(name, holdPrefix) || strings.HasSuffix(name, lockSuffix) {
			continue
		}
		text, err := os.ReadFile(s.path("tmp", name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for sum := range strings.FieldsSeq(string(text)) {
			sums[sum] = true
		}
	}
	return sums, nil
}
