package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/store/disk"
)

const (
	lockSuffix    = ".lock"
	partialSuffix = ".part"
	scratchPrefix = "scratch-"
	pollInterval  = 20 * time.Millisecond
)

// JournalSuffix turns a claim's path into that of a second file that belongs to the claim.
const JournalSuffix = ".journal"

// Claim is the sole right to a path for unfinished work. It ends with its process.
type Claim struct {
	// Path is the holder's to make, as a file or a directory.
	Path string

	lock    *os.File
	scratch bool
}

// Partial is the path of the claim under key. What a holder leaves there, the next one finds.
func (s *Store) Partial(key Key) string { return s.path("tmp", string(key)+partialSuffix) }

// Claim waits for the claim under key, calling waiting now and then. If its
// holder shows no progress for patience, as a paused process would not, it
// returns a scratch claim instead. So it does once waiting returns false.
func (s *Store) Claim(ctx context.Context, key Key, patience time.Duration, waiting func() bool) (*Claim, error) {
	path := s.Partial(key)
	var lastBeat time.Time
	for since := time.Now(); ; {
		if c, err := tryClaim(path); c != nil || err != nil {
			return c, err
		}
		now := time.Now()
		// Only a change counts, since the holder may go by another clock.
		if info, err := os.Stat(path + lockSuffix); err == nil && !info.ModTime().Equal(lastBeat) {
			lastBeat, since = info.ModTime(), now
		}
		if now.Sub(since) > patience || !waiting() {
			return s.Scratch()
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// Scratch returns a claim that nobody else wants. Its path is removed on release.
func (s *Store) Scratch() (*Claim, error) { return s.scratch(scratchPrefix) }

func (s *Store) scratch(prefix string) (*Claim, error) {
	for {
		// It is taken only if a sweep saw the lock before it was held.
		c, err := tryClaim(s.path("tmp", prefix+rand.Text()))
		if err != nil {
			return nil, err
		}
		if c != nil {
			c.scratch = true
			return c, nil
		}
	}
}

// tryClaim returns nil if another holds the claim.
func tryClaim(path string) (*Claim, error) {
	if err := disk.MkdirAll(filepath.Dir(path)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(path+lockSuffix, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	ok, err := disk.TryLock(lock)
	if err != nil {
		err = fmt.Errorf("locking %s: %w; a store needs a file system with flock", lock.Name(), err)
	}
	// A holder removes the file as it lets go, and a lock on a removed file excludes nobody.
	if !ok || !stillNamed(lock) {
		lock.Close()
		return nil, err
	}
	return &Claim{Path: path, lock: lock}, nil
}

func stillNamed(f *os.File) bool {
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(f.Name())
	return err == nil && os.SameFile(opened, named)
}

// Beat shows those who wait that the work is advancing.
func (c *Claim) Beat() {
	now := time.Now()
	_ = os.Chtimes(c.lock.Name(), now, now) // At worst, a waiter does the work too.
}

// Release ends the claim.
func (c *Claim) Release() {
	if c.scratch {
		os.RemoveAll(c.Path)
		os.Remove(c.Path + JournalSuffix)
	}
	os.Remove(c.lock.Name())
	c.lock.Close()
}

// sweep removes the scratch work of dead processes.
func (s *Store) sweep() {
	entries, _ := os.ReadDir(s.path("tmp"))
	for _, entry := range entries {
		name, isLock := strings.CutSuffix(entry.Name(), lockSuffix)
		if !isLock || !strings.HasPrefix(name, scratchPrefix) {
			continue
		}
		if c, _ := tryClaim(s.path("tmp", name)); c != nil {
			c.scratch = true
			c.Release()
		}
	}
}
