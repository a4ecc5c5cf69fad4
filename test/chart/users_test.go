//go:build e2e

package chart

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

var ofA, ofB = events.ModelService("team-a", "iris"), events.ModelService("team-b", "iris")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// broker is a NATS server on the chart's configuration, with Slipway's own connection to it.
type broker struct {
	*bus.Bus
	t        *testing.T
	manifest manifest
	settings config.NATS
}

func startBroker(t *testing.T, m manifest) *broker {
	dir := t.TempDir()
	for _, key := range []string{"ca.crt", "tls.crt", "tls.key"} {
		rig.WriteFile(t, filepath.Join(dir, key), m.file(t, "slipway-nats", key))
	}
	b := &broker{t: t, manifest: m, settings: m.settings(t).NATS}
	b.settings.Password, b.settings.TLS.CAFile = m.file(t, "slipway-nats", "password"), filepath.Join(dir, "ca.crt")
	// As the pod's spec gives them.
	t.Setenv("POD_NAME", "slipway-nats-0")
	t.Setenv("PASSWORD", "'"+b.settings.Password+"'")
	t.Setenv("PASSWORD_TEAM_A", "'"+m.file(t, "slipway-nats-user-team-a", "password")+"'")
	t.Setenv("PASSWORD_TRAINING", "'"+m.file(t, "slipway-nats-user-training", "password")+"'")
	text := strings.ReplaceAll(m.file(t, "slipway-nats", "nats.conf"), "/etc/nats-tls", dir)
	options := must(server.ProcessConfigFile(rig.WriteFile(t, filepath.Join(dir, "nats.conf"), text)))
	options.Host, options.Port, options.HTTPPort, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, 0, dir, true
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) || !options.SyncAlways {
		t.Fatal("NATS does not start, or does not sync each write")
	}
	b.settings.URL = s.ClientURL()
	b.Bus = must(bus.Connect(t.Context(), b.settings, "test", zerolog.New(os.Stderr)))
	t.Cleanup(b.Close)
	return b
}

func (b *broker) connect(user, password string) (*nats.Conn, error) {
	conn, err := nats.Connect(b.settings.URL, nats.UserInfo(user, password), nats.RootCAs(b.settings.TLS.CAFile),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	b.t.Cleanup(conn.Close)
	return conn, err
}

func (b *broker) as(tenant string) *nats.Conn {
	secret := "slipway-nats-user-" + tenant
	return must(b.connect(b.manifest.file(b.t, secret, "username"), b.manifest.file(b.t, secret, "password")))
}

// stored returns the bodies of a service's messages.
func (b *broker) stored(ref events.Ref) (bodies []string) {
	if err := b.Scan(b.t.Context(), ref, 0, func(m bus.Stored) bool { bodies = append(bodies, string(m.Body)); return true }); err != nil {
		b.t.Fatal(err)
	}
	return bodies
}

// refuses reports whether the server has answered the last thing sent, which was about the subject, with a violation.
func refuses(conn *nats.Conn, subject string) bool {
	_ = conn.Flush()
	return errors.Is(conn.LastError(), nats.ErrPermissionViolation) && strings.Contains(conn.LastError().Error(), `"`+subject+`"`)
}

// send returns the stream's answer.
func send(conn *nats.Conn, ref events.Ref, body string, header nats.Header) string {
	return string(must(conn.RequestMsg(&nats.Msg{Subject: ref.Subject(events.RequestCreated), Data: []byte(body), Header: header}, time.Minute)).Data)
}

func TestANATSUserStaysInItsNamespaces(t *testing.T) {
	m := render(t, "ns", `tenants: {team-a: {}, training: {namespaces: [team-b, team-c]}}`)
	for name, test := range map[string]func(*testing.T, *broker){
		"login": needsItsPassword, "publishing": publishesOnlyItsOwnRequests, "reading": readsOnlyItsOwn,
		"reply subjects": cannotReplyElsewhere, "headers": cannotRemoveByHeaders, "message ids": sharesNoMessageIDs,
	} {
		t.Run(name, func(t *testing.T) { test(t, startBroker(t, m)) })
	}
}

func needsItsPassword(t *testing.T, b *broker) {
	password := b.manifest.file(t, "slipway-nats-user-team-a", "password")
	for user, password := range map[string]string{"": "", "team-a": "", "training": password, "slipway": password} {
		if _, err := b.connect(user, password); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%q: got %v", user, err)
		}
	}
}

func publishesOnlyItsOwnRequests(t *testing.T, b *broker) {
	conn, taken := b.as("team-a"), 0
	// Every event has a schema, so one that is added later is tried too.
	for _, file := range must(filepath.Glob(filepath.Join(rig.Root(), "docs", "schemas", "events", "*.json"))) {
		name := events.Name(strings.TrimSuffix(filepath.Base(file), ".json"))
		allowed := name.IsRequest() || name == events.ImageBuilt || name == events.ModelsSeeded
		err := events.NewPublisher(conn).Publish(t.Context(), must(events.New("test", ofA, name, nil)))
		if allowed && err != nil || !allowed && !errors.Is(err, nats.ErrPermissionViolation) {
			t.Errorf("%s: got %v", name, err)
		}
		if allowed {
			taken++
		}
	}
	for _, subject := range []string{
		ofB.Subject(events.RequestDeleted), "slipway.team-ab.modelservice.iris.request-deleted", "slipway-progress.team-a.modelservice.iris", "slipway-check.x",
		"$JS.API.STREAM.PURGE.SLIPWAY", "$JS.API.STREAM.MSG.GET.SLIPWAY", "$JS.API.CONSUMER.MSG.NEXT.SLIPWAY.plan-v1", "$JS.ACK.SLIPWAY.plan-v1.1.1.1.1.0", "$SYS.REQ.SERVER.PING", "_INBOX.x",
	} {
		if _ = conn.Publish(subject, nil); !refuses(conn, subject) {
			t.Errorf("team-a may publish to %s", subject)
		}
	}
	if a, other := len(b.stored(ofA)), len(b.stored(ofB)); a != taken || taken < 12 || other > 0 {
		t.Errorf("the stream has %d of team-a's %d messages, and %d of team-b's", a, taken, other)
	}
}

func readsOnlyItsOwn(t *testing.T, b *broker) {
	conn, got := b.as("team-a"), make(chan *nats.Msg, 100)
	for _, subject := range []string{">", "slipway.>", "slipway.*.*.*.*", "slipway.team-b.>", "slipway-progress.>", "slipway-check.>", "$JS.>", "$SYS.>", "_R_.>"} {
		if must(conn.ChanSubscribe(subject, got)); !refuses(conn, subject) {
			t.Errorf("team-a may subscribe to %s", subject)
		}
	}
	for _, subject := range []string{"slipway.team-a.>", "slipway-progress.team-a.>", "_INBOX.>"} {
		must(conn.ChanSubscribe(subject, got))
	}
	_ = conn.Flush()
	// All of these are answered at an inbox. Whatever has leaked comes before team-a's own.
	send(b.as("training"), ofB, "theirs", nil)
	for _, ref := range []events.Ref{ofB, ofA} {
		b.Report(ref, api.Progress{})
		must(b.Append(t.Context(), state.Message{Subject: ref.Subject(events.ServiceReady), Event: []byte("{}")}))
	}
	for _, want := range []string{"slipway-progress.team-a.modelservice.iris", ofA.Subject(events.ServiceReady)} {
		select {
		case msg := <-got:
			if msg.Subject != want {
				t.Fatalf("team-a has read %s on %s, want %s", msg.Data, msg.Subject, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("team-a does not get %s", want)
		}
	}
}

// The stream sends its answer to whatever subject a message names, and permissions do not cover that.
func cannotReplyElsewhere(t *testing.T, b *broker) {
	other := b.as("training")
	send(other, ofB, "theirs", nil)
	heard := must(other.SubscribeSync("slipway.team-b.>"))
	_ = other.Flush()
	elsewhere := []string{ofB.Subject(events.RequestDeleted), "$JS.API.STREAM.PURGE.SLIPWAY", "$JS.API.STREAM.DELETE.SLIPWAY"}
	for _, subject := range elsewhere {
		conn := b.as("team-a")
		_ = conn.PublishRequest(ofA.Subject(events.RequestCreated), subject, nil)
		_ = conn.PublishMsg(&nats.Msg{Subject: ofA.Subject(events.RequestCreated), Header: nats.Header{server.MsgTraceDest: {subject}}})
		_ = conn.Flush()
	}
	// The stream answers in order, so by the second of these an earlier answer has arrived wherever it went.
	send(b.as("team-a"), ofA, "", nil)
	send(other, ofB, "last", nil)
	if stored, first := b.stored(ofB), must(heard.NextMsg(time.Minute)); !slices.Equal(stored, []string{"theirs", "last"}) || string(first.Data) != "last" {
		t.Errorf("team-b's messages are %q, and it has first heard %q", stored, first.Data)
	}
}

func cannotRemoveByHeaders(t *testing.T, b *broker) {
	send(b.as("training"), ofB, "theirs", nil)
	for _, header := range []nats.Header{
		{jetstream.MsgRollup: {jetstream.MsgRollupAll}},
		{server.JSSchedulePattern: {"@every 1s"}, server.JSScheduleTarget: {ofB.Subject(events.RequestDeleted)}},
	} {
		if answer := send(b.as("team-a"), ofA, "", header); !strings.Contains(answer, `"error"`) {
			t.Errorf("%v is answered %s", header, answer)
		}
	}
	if stored := b.stored(ofB); !slices.Equal(stored, []string{"theirs"}) {
		t.Errorf("team-b's messages are %q", stored)
	}
}

func sharesNoMessageIDs(t *testing.T, b *broker) {
	stop := must(b.RescueCollisions(context.WithoutCancel(t.Context()), func(err error) { t.Error(err) }))
	defer stop()
	a, other := b.as("team-a"), b.as("training")
	for _, id := range []string{"run-1", "run-1", "run-2"} {
		send(a, ofA, id, nats.Header{jetstream.MsgIDHeader: {id}})
		send(other, ofB, id, nats.Header{jetstream.MsgIDHeader: {id}})
	}
	testkit.Eventually(t, "each team to have each of its messages once", func() error {
		if got := slices.Concat(b.stored(ofA), b.stored(ofB)); !slices.Equal(got, []string{"run-1", "run-2", "run-1", "run-2"}) {
			return errors.New(strings.Join(got, " "))
		}
		return nil
	})
}
