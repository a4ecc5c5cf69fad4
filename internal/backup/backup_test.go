package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

var iris = events.ModelService("team", "iris")

// site is an installation's etcd and NATS.
type site struct {
	Restorer
	t *testing.T
}

func newSite(t *testing.T) *site {
	s := &site{Restorer{Config: config.Default(), Note: func(string) {}}, t}
	s.Config.Etcd = testkit.Etcd(t)
	s.Config.Etcd.LeaseTTL = 2 * time.Second
	var err error
	s.Store, err = state.Open(s.Config.Etcd)
	s.must(err)
	t.Cleanup(s.Store.Close)
	s.Bus, err = bus.Connect(t.Context(), testkit.NATS(t), "test", zerolog.Nop())
	s.must(err)
	t.Cleanup(s.Bus.Close)
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) update(change func(*state.Tx)) {
	s.t.Helper()
	_, err := s.Store.Update(s.t.Context(), func(tx *state.Tx) error { change(tx); return nil })
	s.must(err)
}

func (s *site) addService(name string) {
	s.update(func(tx *state.Tx) {
		tx.PutService(&state.Service{Ref: events.ModelService("team", name), Life: state.Present})
	})
}

func (s *site) backUp() *File {
	s.t.Helper()
	var packed bytes.Buffer
	_, err := Write(s.t.Context(), s.Store, &packed)
	s.must(err)
	f, err := Read(&packed)
	s.must(err)
	return f
}

func (s *site) record() map[string]string {
	s.t.Helper()
	all := map[string]string{}
	s.must(s.Store.Dump(s.t.Context(), func(key string, value []byte) error { all[key] = string(value); return nil }))
	return all
}

func (s *site) standingBy() bool {
	restoring, err := s.Store.Restoring(s.t.Context())
	s.must(err)
	return restoring
}

func TestARestoreGivesBackTheRecordAndANewStream(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addService("iris")
	// More keys than a page or a transaction holds, and more bytes.
	for from := 1; from < 300; from += 100 {
		s.update(func(tx *state.Tx) {
			for number := from; number < from+100; number++ {
				tx.PutRevision(&revision.Revision{Ref: iris, Number: number, Notices: []string{strings.Repeat("é", 4000)}})
			}
		})
	}
	for _, id := range []string{"z", "m", "a"} {
		s.update(func(tx *state.Tx) { tx.Send(state.Message{ID: id}) })
	}
	claim, err := s.Store.ClaimService(t.Context(), iris)
	s.must(err)
	want, f := s.record(), s.backUp()
	claim.Release()
	if f.Services != 1 || f.Records != 304 {
		t.Errorf("the backup has %+v", f.Summary)
	}

	s.addService("later")
	request := state.Message{Subject: iris.Subject(events.RequestCreated), Event: []byte("{}")}
	before, err := s.Bus.Append(t.Context(), request)
	s.must(err)
	if _, err := s.Restore(t.Context(), f); err == nil || !strings.Contains(err.Error(), "--replace") || len(s.record()) != len(want)+1 || s.standingBy() {
		t.Fatalf("a restore over a record in use gave %v", err)
	}
	s.Replace = true
	_, err = s.Restore(t.Context(), f)
	s.must(err)
	if !maps.Equal(s.record(), want) || s.standingBy() {
		t.Errorf("the record has %d keys, and differs from the %d that were backed up", len(s.record()), len(want))
	}
	s.update(func(tx *state.Tx) {
		if outbox := tx.Outbox(); outbox[0].ID+outbox[1].ID+outbox[2].ID != "zma" {
			t.Errorf("the outbox is in the order %v", outbox)
		}
	})
	if after, err := s.Bus.Append(t.Context(), request); err != nil || after.Sequence != 1 || !before.Before(after) {
		t.Errorf("a request had the place %v before, and has %v afterwards, with %v", before, after, err)
	}
}

func TestARestoreThatIsCutShortIsMendedByAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addService("iris")
	deadline := time.Now().Add(time.Minute)
	s.update(func(tx *state.Tx) {
		tx.PutService(&state.Service{Ref: iris, Life: state.Present, Goal: 1, Deadline: deadline.Add(-time.Hour)})
	})
	f := s.backUp()
	f.TakenAt = f.TakenAt.Add(-time.Hour)

	crashed, err := s.Store.BeginRestore(t.Context())
	s.must(err)
	s.must(errors.Join(crashed.Clear(t.Context()), crashed.Put(t.Context(), "services/half", []byte("{}")), crashed.Flush(t.Context())))
	s.Store.Resign(t.Context())
	if _, err := Write(t.Context(), s.Store, io.Discard); !errors.Is(err, state.ErrPartial) || !s.standingBy() {
		t.Fatalf("half a record passes for a whole one: its backup gave %v", err)
	}

	_, err = s.Restore(t.Context(), f)
	s.must(err)
	if err := crashed.Clear(t.Context()); !errors.Is(err, state.ErrFenced) {
		t.Errorf("a write of the first restore gave %v", err)
	}
	if record := s.record(); len(record) != 1 || s.standingBy() {
		t.Errorf("the record is %v", record)
	}
	s.update(func(tx *state.Tx) {
		if got := tx.Service(iris).Deadline; got.Before(deadline) {
			t.Errorf("a rollout had a minute left, and now has %s", time.Until(got))
		}
	})
}

func TestARestoreWritesNothingWhileAProcessWorks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	empty := s.backUp()
	s.addService("iris")
	_, err := s.Store.ClaimService(t.Context(), iris)
	s.must(err)
	s.Replace = true
	ctx, cancel := context.WithTimeout(t.Context(), s.Config.Etcd.LeaseTTL+5*poll)
	defer cancel()
	if _, err := s.Restore(ctx, empty); err == nil || len(s.record()) != 1 || s.standingBy() {
		t.Errorf("the restore gave %v, and left %v", err, s.record())
	}
}

// repack changes a backup's entries, and leaves it a sound archive.
func repack(t *testing.T, f *File, change func(name string, data []byte) []byte) []byte {
	plain, err := gzip.NewReader(bytes.NewReader(f.packed))
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	from, to := tar.NewReader(plain), tar.NewWriter(packed)
	for name, data, end := next(from); end == nil && err == nil; name, data, end = next(from) {
		if data = change(name, data); data != nil {
			_ = to.WriteHeader(&tar.Header{Name: name, Size: int64(len(data))})
			_, err = to.Write(data)
		}
	}
	if err := errors.Join(err, to.Close(), packed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestADamagedBackupIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addService("iris")
	f := s.backUp()
	replace := func(old, with string) []byte {
		return repack(t, f, func(_ string, data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), []byte(with)) })
	}
	if _, err := Read(bytes.NewReader(replace("not in it", ""))); err != nil {
		t.Fatal(err)
	}
	bad := map[string][]byte{
		"an edited record": replace("present", "absent"),
		"a newer layout":   replace(`"layout":1`, `"layout":2`),
		"newer records":    replace(`"recordFormat":1`, `"recordFormat":2`),
		"text after it":    append(slices.Clone(f.packed), "Backed up 1 service"...),
		"a missing record": repack(t, f, func(name string, data []byte) []byte {
			if strings.HasPrefix(name, recordFolder) {
				return nil
			}
			return data
		}),
	}
	for size := range f.packed {
		bad[fmt.Sprint("only ", size, " bytes")] = f.packed[:size]
	}
	for what, packed := range bad {
		if _, err := Read(bytes.NewReader(packed)); err == nil || fault.Of(err).Reason != fault.InvalidRequest {
			t.Errorf("a backup with %s gave %v", what, err)
		}
	}
}
