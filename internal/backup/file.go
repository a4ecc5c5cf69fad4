// Package backup copies the record to a file, and back.
//
// The file is a gzipped tar: a header, one entry for each key, and a trailer with their count and SHA-256.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/version"
)

const (
	// layout is the version of the file itself.
	layout       = 1
	headerName   = "slipway-backup.json"
	trailerName  = "end.json"
	recordFolder = "record/"
	// maxEntry is far above what etcd takes.
	maxEntry = 64 << 20
)

// Summary describes a backup.
type Summary struct {
	TakenAt  time.Time `json:"takenAt"`
	Release  string    `json:"release"`
	Records  int       `json:"records"`
	Services int       `json:"services"`
}

type header struct {
	Layout       int       `json:"layout"`
	RecordFormat int       `json:"recordFormat"`
	TakenAt      time.Time `json:"takenAt"`
	Release      string    `json:"release"`
}

type trailer struct {
	Records int    `json:"records"`
	SHA256  string `json:"sha256"`
}

// tally is what writer and reader both work out from the entries.
type tally struct {
	Summary
	sum hash.Hash
}

func newTally(h header) *tally {
	return &tally{Summary{TakenAt: h.TakenAt, Release: h.Release}, sha256.New()}
}

func (t *tally) add(key string, value []byte) {
	fmt.Fprintf(t.sum, "%q %d %s", key, len(value), value)
	t.Records++
	if state.IsService(key, value) {
		t.Services++
	}
}

func (t *tally) trailer() trailer { return trailer{t.Records, fmt.Sprintf("%x", t.sum.Sum(nil))} }

// Write streams a backup. After an error, what was written has no trailer, so [Read] refuses it.
func Write(ctx context.Context, store *state.Store, w io.Writer) (Summary, error) {
	h := header{Layout: layout, RecordFormat: state.Format, TakenAt: time.Now().UTC().Truncate(time.Second), Release: version.String()}
	packed := gzip.NewWriter(w)
	archive, count := tar.NewWriter(packed), newTally(h)
	add := func(name string, data []byte) error {
		err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: h.TakenAt})
		if err == nil {
			_, err = archive.Write(data)
		}
		return err
	}
	if err := add(headerName, encode(h)); err != nil {
		return Summary{}, err
	}
	if err := store.Dump(ctx, func(key string, value []byte) error {
		count.add(key, value)
		return add(recordFolder+key, value)
	}); err != nil {
		return Summary{}, err
	}
	return count.Summary, errors.Join(add(trailerName, encode(count.trailer())), archive.Close(), packed.Close())
}

func encode[T header | trailer](value T) []byte {
	data, _ := json.Marshal(value) // it has only numbers, text and the present time
	return data
}

// File is a backup that has been found whole.
type File struct {
	Summary
	packed []byte
}

// Read takes in a whole backup, as it is packed, and checks it. Errors in its content have the reason [fault.InvalidRequest].
func Read(r io.Reader) (*File, error) {
	packed, err := io.ReadAll(r)
	if err != nil {
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	f := &File{packed: packed}
	f.Summary, err = f.each(func(string, []byte) error { return nil })
	return f, err
}

func damaged(why error) error {
	return fault.Permanent(fault.InvalidRequest, "the file is cut short, is damaged, or is not from `slipway backup` (%w); use another backup", why)
}

func (f *File) each(visit func(key string, value []byte) error) (Summary, error) {
	plain, err := gzip.NewReader(bytes.NewReader(f.packed))
	if err != nil {
		return Summary{}, damaged(err)
	}
	archive := tar.NewReader(plain)
	var h header
	if name, data, err := next(archive); err != nil {
		return Summary{}, damaged(err)
	} else if name != headerName || json.Unmarshal(data, &h) != nil {
		return Summary{}, damaged(errors.New("it has no header"))
	}
	if h.Layout > layout || h.RecordFormat > state.Format {
		return Summary{}, fault.Permanent(fault.InvalidRequest, "the backup is from Slipway %s, in a form that this release does not read; restore it with that release or a later one", h.Release)
	}
	for count := newTally(h); ; {
		name, data, err := next(archive)
		if err != nil {
			return Summary{}, damaged(err)
		}
		key, isRecord := strings.CutPrefix(name, recordFolder)
		if !isRecord {
			if name != trailerName || !bytes.Equal(data, encode(count.trailer())) {
				return Summary{}, damaged(errors.New("its checksum is wrong"))
			}
			// gzip checks its own sum, which covers the header too, only at its end.
			if _, err := io.Copy(io.Discard, plain); err != nil {
				return Summary{}, damaged(err)
			}
			return count.Summary, nil
		}
		count.add(key, data)
		if err := visit(key, data); err != nil {
			return Summary{}, err
		}
	}
}

func next(archive *tar.Reader) (name string, data []byte, err error) {
	entry, err := archive.Next()
	if err != nil {
		return "", nil, err
	}
	data, err = io.ReadAll(io.LimitReader(archive, maxEntry))
	return entry.Name, data, err
}
