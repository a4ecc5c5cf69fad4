package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

const etcdPrefix = "/slipway/"

// recordInto has the real binary make a version's fixtures.
func recordInto(t *testing.T, dir string) {
	s := newSite(t, "testdata/project")
	s.play()
	s.awaitKey("idle/")
	s.leaveUnfinished()
	outputs := s.outputs()

	f := fixture(t.TempDir())
	records, passing := s.crash()
	about, messages := s.streamBefore(records)
	s.Stop()
	scrub := s.scrubber(records)
	write(f, recordsFile, scrub, records)
	write(f, passingFile, scrub, passing)
	write(f, streamFile, scrub, []stream{about})
	write(f, messagesFile, scrub, messages)
	write(f, outputsFile, scrub, outputs)
	write(f, filesFile, scrub, s.files())
	write(f, documentsFile, asRecorded, documents(t))
	rig.WriteFile(t, f.path(surfaceFile), strings.Join(surface(t), "\n")+"\n")
	check(t, os.CopyFS(f.path(projectDir), os.DirFS("testdata/project")))
	s.holdsNothingPrivate(f)

	// Of the scrubbed records, since a backup's checksum allows no edit.
	etcd := testkit.Etcd(t)
	putRecords(t, connectEtcd(t, etcd.Endpoints), read[keyValue](f, recordsFile, asRecorded))
	s.Exits(0, "backup", f.path(backupFile), "--config", rig.WriteFile(t, s.file("etcd.yaml"), fmt.Sprintf("etcd: {endpoints: [%q]}", etcd.Endpoints[0])))

	check(t, os.RemoveAll(dir))
	check(t, os.CopyFS(dir, os.DirFS(string(f))))
}

func connectEtcd(t *testing.T, endpoints []string) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func (s *site) etcd() *clientv3.Client {
	return connectEtcd(s.t, must(config.Load(filepath.Join(s.Dir, "generated.yaml"), config.Default())).Etcd.Endpoints)
}

func (s *site) awaitKey(prefix string) {
	client := s.etcd()
	testkit.Eventually(s.t, "a key under "+prefix, func() error {
		if found, err := client.Get(s.t.Context(), etcdPrefix+prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()); err != nil || found.Count > 0 {
			return err
		}
		return fs.ErrNotExist
	})
}

// crash reads etcd as it was just after the last commit that sent an event, and so with that event in the outbox.
// It also picks from all earlier values each that shows a field which no other does.
func (s *site) crash() (records, passing []keyValue) {
	client := s.etcd()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	end := must(client.Put(ctx, etcdPrefix+"end", "")).Header.Revision
	var history []keyValue
	var at, seen int64
	for changes := client.Watch(ctx, etcdPrefix, clientv3.WithPrefix(), clientv3.WithRev(1)); seen < end; {
		batch, open := <-changes
		if !open || batch.Err() != nil {
			s.t.Fatalf("read etcd's history: %v", batch.Err())
		}
		for _, e := range batch.Events {
			key := strings.TrimPrefix(string(e.Kv.Key), etcdPrefix)
			if seen = e.Kv.ModRevision; len(e.Kv.Value) > 0 && recordType(key) != nil {
				history = append(history, keyValue{key, e.Kv.Value})
			}
			if len(e.Kv.Value) > 0 && strings.HasPrefix(key, "outbox/") {
				at = seen
			}
		}
	}
	inOrder := clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend)
	for _, kv := range must(client.Get(ctx, etcdPrefix, clientv3.WithPrefix(), clientv3.WithRev(at), inOrder)).Kvs {
		if kv.Lease == 0 {
			records = append(records, keyValue{strings.TrimPrefix(string(kv.Key), etcdPrefix), kv.Value})
		}
	}
	shown := map[string]bool{}
	for i, kv := range slices.Concat(records, history) {
		before := len(shown)
		for _, fact := range facts(kv.Value, false) {
			shown[fmt.Sprint(recordType(kv.Key), fact)] = true
		}
		if i >= len(records) && len(shown) > before {
			passing = append(passing, kv)
		}
	}
	return records, passing
}

// streamBefore reads the stream up to the first event that the records have yet to publish.
func (s *site) streamBefore(records []keyValue) (about stream, messages []message) {
	ctx, conn := s.t.Context(), must(nats.Connect(s.Info().NATS))
	defer conn.Close()
	live := must(must(jetstream.New(conn)).Stream(ctx, events.Stream))
	info := live.CachedInfo()
	for sequence := uint64(1); sequence <= info.State.LastSeq; sequence++ {
		m := must(live.GetMsg(ctx, sequence))
		if slices.ContainsFunc(records, func(kv keyValue) bool { return kv.Key == "outbox/"+m.Header.Get(jetstream.MsgIDHeader) }) {
			break
		}
		messages = append(messages, message{m.Subject, m.Header, m.Data})
	}
	about = stream{Created: info.Created, Stopped: time.Now().UTC(), Config: info.Config}
	for c := range live.ListConsumers(ctx).Info() {
		if c.Config.Durable != "" {
			about.Consumers = append(about.Consumers, consumer{c.Config, min(c.AckFloor.Stream, uint64(len(messages)))})
		}
	}
	return about, messages
}

// files leaves out what the local target unpacks, which it can make again.
func (s *site) files() (all []file) {
	for _, top := range []string{"identity.json", "data/ports", "data/ports-of", "data/stores", "registry"} {
		check(s.t, fs.WalkDir(os.DirFS(s.Dir), top, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			if target, err := os.Readlink(filepath.Join(s.Dir, name)); err == nil {
				all = append(all, file{Path: name, Link: target})
				return nil
			}
			info := must(entry.Info())
			f := file{Path: name, Mode: info.Mode(), Modified: info.ModTime().Unix(), Bytes: must(os.ReadFile(filepath.Join(s.Dir, name)))}
			if utf8.Valid(f.Bytes) {
				f.Text, f.Bytes = string(f.Bytes), nil
			}
			all = append(all, f)
			return nil
		}))
	}
	return all
}

// scrubber also blanks the seeds of the keys that sign rosters.
func (s *site) scrubber(records []keyValue) func(string) string {
	pairs := []string{s.Dir, dirMark, s.project, projectMark, s.token, tokenMark}
	for _, kv := range records {
		var ledger struct{ Record struct{ Seed string } }
		if strings.HasPrefix(kv.Key, "ledgers/") && json.Unmarshal(kv.Value, &ledger) == nil && ledger.Record.Seed != "" {
			pairs = append(pairs, ledger.Record.Seed, regexp.MustCompile(`[^=]`).ReplaceAllString(ledger.Record.Seed, "A"))
		}
	}
	return strings.NewReplacer(pairs...).Replace
}

func (s *site) holdsNothingPrivate(f fixture) {
	private := []string{filepath.Dir(filepath.Dir(s.Dir)), rig.Root(), must(os.UserHomeDir()) + "/", s.token}
	for i, text := range private {
		private[i] = regexp.QuoteMeta(text)
	}
	pattern := regexp.MustCompile(strings.Join(private, "|") + `|["\s]` + regexp.QuoteMeta(must(os.Hostname())) + `["\s]`)
	for _, name := range must(filepath.Glob(f.path("*.*"))) {
		if found := pattern.Find(must(os.ReadFile(name))); found != nil {
			s.t.Fatalf("%s would hold %s", filepath.Base(name), found)
		}
	}
}
