// Package store keeps files once by content, and read-only trees that are linked from them.
//
//	format         the version of this layout
//	files/AB/HEX   a file, named by its SHA-256
//	trees/HEX      a model, named by its digest
//	manifests/HEX  the paths, sizes and sums of that model
//	index/AB/KEY   the content that a pinned file or an archive turned out to have
//	tmp/           unfinished work, each piece beside the lock of its owner
//	collect.lock   locked while Collect decides
//
// Everything appears by rename, so several processes can share a store and any of them can die.
package store

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

const format = 1

// Store is a directory of files and trees. It is safe for concurrent use.
type Store struct {
	dir string

	mu    sync.Mutex
	holds []*hold
}

// Open makes the store if it does not exist, and clears what dead processes left and none can resume.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir}
	text, err := os.ReadFile(s.path("format"))
	if errors.Is(err, fs.ErrNotExist) {
		text = fmt.Appendln(nil, format)
		err = s.create(text)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", dir, err)
	}
	if found := strings.TrimSpace(string(text)); found != strconv.Itoa(format) {
		return nil, fault.Permanent(fault.Unsupported,
			"the store %s has format %.20q and this version of Slipway reads format %d; upgrade Slipway or use another directory", dir, found, format)
	}
	s.sweep()
	return s, nil
}

func (s *Store) create(version []byte) error {
	if err := disk.MkdirAll(s.path("tmp")); err != nil {
		return err
	}
	temp := s.path("tmp", rand.Text())
	defer os.Remove(temp)
	if _, err := disk.Write(temp, strings.NewReader(string(version))); err != nil {
		return err
	}
	if err := disk.Sync(temp); err != nil {
		return err
	}
	if err := os.Rename(temp, s.path("format")); err != nil {
		return err
	}
	return disk.Sync(s.dir)
}

// Dir is the store's absolute path.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(parts ...string) string {
	return filepath.Join(s.dir, filepath.Join(parts...))
}

func validSum(sum string) bool { return source.ValidChecksum("sha256:" + sum) }

// Key names an entry of the index, or a claim.
type Key string

// NewKey hashes its parts, so that no URI is written to disk.
func NewKey(parts ...string) Key {
	return Key(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))))
}

func (s *Store) entry(key Key) string { return s.path("index", string(key[:2]), string(key)) }

// Recall returns the SHA-256 that was remembered under key. What it names may be gone.
func (s *Store) Recall(key Key) (sum string, ok bool) {
	text, err := os.ReadFile(s.entry(key))
	return string(text), err == nil && validSum(string(text)) && s.protect(string(text)) == nil
}

// Remember records a SHA-256 under key. It does not sync: a lost or torn entry costs one transfer.
func (s *Store) Remember(key Key, sum string) error {
	if err := s.protect(sum); err != nil {
		return err
	}
	if err := disk.MkdirAll(filepath.Dir(s.entry(key))); err != nil {
		return err
	}
	temp := s.path("tmp", rand.Text())
	err := errors.Join(os.WriteFile(temp, []byte(sum), 0o600), os.Chmod(temp, disk.FileMode))
	if err == nil {
		err = os.Rename(temp, s.entry(key))
	}
	if err != nil {
		os.Remove(temp)
	}
	return err
}

// Forget drops the entry under key, if there is one.
func (s *Store) Forget(key Key) error { return os.RemoveAll(s.entry(key)) }
