package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/embedded"
)

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)"`)

// load fills the directory as if the fixture's version had just crashed in it. It returns the edit that makes a fixture's text this run's.
func (s *site) load(f fixture) (edit func(string) string) {
	t, ctx := s.t, s.t.Context()
	server, err := embedded.StartNATS("127.0.0.1:0", filepath.Join(s.Dir, "nats"), s.token)
	check(t, err)
	defer server.Close()
	conn := must(nats.Connect(server.Addr(), nats.Token(s.token)))
	defer conn.Close()
	js := must(jetstream.New(conn))
	was := read[stream](f, streamFile, asRecorded)[0]
	made := must(js.CreateStream(ctx, was.Config))

	// With its times moved up, no deadline or retention has passed, however old the fixture is. Places name the stream by its creation.
	passed := time.Since(was.Stopped).Truncate(time.Second)
	marks := strings.NewReplacer(dirMark, s.Dir, projectMark, s.project, tokenMark, s.token)
	edit = func(text string) string {
		return timestamp.ReplaceAllStringFunc(marks.Replace(text), func(quoted string) string {
			at := must(time.Parse(`"`+time.RFC3339Nano+`"`, quoted))
			switch {
			case at.IsZero():
			case at.Equal(was.Created):
				at = made.CachedInfo().Created
			default:
				at = at.Add(passed)
			}
			return `"` + at.UTC().Format(time.RFC3339Nano) + `"`
		})
	}

	for _, m := range read[message](f, messagesFile, edit) {
		must(js.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Event}))
	}
	for _, c := range was.Consumers {
		catchUp(t, must(made.CreateConsumer(ctx, c.Config)), c.Acked)
	}

	etcd, err := embedded.StartEtcd(ctx, "http://127.0.0.1:0", filepath.Join(s.Dir, "etcd"))
	check(t, err)
	defer etcd.Close()
	putRecords(t, etcd.Client(), read[keyValue](f, recordsFile, edit))

	// Files are named by their content, so the times in them stay.
	for _, file := range read[file](f, filesFile, marks.Replace) {
		name := filepath.Join(s.Dir, file.Path)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if file.Link != "" {
			check(t, os.Symlink(file.Link, name))
		} else {
			check(t, os.WriteFile(name, append(file.Bytes, file.Text...), file.Mode))
			check(t, os.Chtimes(name, time.Time{}, time.Unix(file.Modified, 0)))
		}
	}
	return edit
}

// catchUp acks a consumer's messages up to a sequence, and gives back the next.
func catchUp(t *testing.T, c jetstream.Consumer, acked uint64) {
	for pending := c.CachedInfo().NumPending; pending > 0; pending-- {
		m := must(c.Next())
		if must(m.Metadata()).Sequence.Stream > acked {
			check(t, m.Nak())
			return
		}
		check(t, m.DoubleAck(t.Context()))
	}
}

// putRecords writes one at a time, since the outbox and the journal go by that order.
func putRecords(t *testing.T, client *clientv3.Client, records []keyValue) {
	for _, kv := range records {
		must(client.Put(t.Context(), etcdPrefix+kv.Key, string(kv.Value)))
	}
}
