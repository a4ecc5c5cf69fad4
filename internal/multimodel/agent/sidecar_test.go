package agent

import (
	"bufio"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol/protocoltest"
	"github.com/slipway-ml/slipway/internal/split"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func request(t *testing.T, method, url, body string) (status int, answer string) {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data)
}

func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func mount(t *testing.T, dir, name string, data []byte) {
	if err := replaceFile(filepath.Join(dir, name), data); err != nil {
		t.Fatal(err)
	}
}

func mountKey(t *testing.T, dir string) ed25519.PrivateKey {
	public, private, _ := ed25519.GenerateKey(nil)
	mount(t, dir, KeyFile, []byte(base64.StdEncoding.EncodeToString(public)+"\n"))
	return private
}

func TestTheControlPortTakesOnlySignedRosters(t *testing.T) {
	t.Parallel()
	r, dir := newReplica(t, protocoltest.Triton), t.TempDir()
	first := mountKey(t, dir)
	url := serve(t, NewControl(r.Agent, dir).Handler())
	roster := multimodel.Roster{Version: 1, Models: []multimodel.Entry{r.entry("a=<one>")}}
	_, stranger, _ := ed25519.GenerateKey(nil)
	altered := strings.Replace(string(Sign(first, roster)), `"version":1`, `"version":9`, 1)
	for _, body := range [][]byte{Sign(stranger, roster), []byte(altered), []byte("{}"), {}} {
		if _, err := Send(t.Context(), http.DefaultClient, url, body, 0); !errors.Is(err, ErrSignature) {
			t.Errorf("%s: %v", body, err)
		}
	}
	if status, _ := request(t, http.MethodGet, url+ReadyPath, ""); status != http.StatusServiceUnavailable {
		t.Errorf("with no roster, ready is %d", status)
	}
	if status, _ := request(t, http.MethodGet, url+StatusPath+"?wait=soon", ""); status != http.StatusBadRequest {
		t.Errorf("a bad wait is %d", status)
	}

	release := r.server.Stall("a")
	if s, err := Send(t.Context(), http.DefaultClient, url, Sign(first, roster), time.Millisecond); err != nil || s.Version != 1 || len(s.Unsettled) != 1 {
		t.Errorf("during the load: %+v, %v", s, err)
	}
	release()
	if s, err := Send(t.Context(), http.DefaultClient, url, nil, time.Minute); err != nil || !s.Open || len(s.Unsettled) > 0 {
		t.Errorf("after waiting: %+v, %v", s, err)
	}
	if status, _ := request(t, http.MethodGet, url+ReadyPath, ""); status != http.StatusOK {
		t.Errorf("ready is %d", status)
	}
	if s, err := Send(t.Context(), http.DefaultClient, url, Sign(mountKey(t, dir), multimodel.Roster{Version: 2}), 0); err != nil || s.Version != 2 {
		t.Errorf("with a new key: %+v, %v", s, err)
	}
}

func TestAMountedRosterIsFollowedButNeverBackwards(t *testing.T) {
	t.Parallel()
	r, dir := newReplica(t, protocoltest.Triton), t.TempDir()
	mountRoster := func(version int64, model string) {
		data, _ := json.Marshal(multimodel.Roster{Version: version, Models: []multimodel.Entry{r.entry(model)}})
		mount(t, dir, RosterFile, data)
	}
	mountRoster(1, "a=one")
	sent := multimodel.Roster{Version: 2, Models: []multimodel.Entry{r.entry("a=two")}}
	if err := NewControl(r.Agent, dir).take(Sign(mountKey(t, dir), sent)); err != nil {
		t.Fatal(err)
	}
	r.awaitAllLoaded()
	r.stop()
	r.start(r.o)
	go NewControl(r.Agent, dir).Follow(t.Context())
	r.awaitAllLoaded()
	r.answers("a=two")

	mountRoster(3, "a=three")
	r.awaitStatus("the mounted roster", func(s multimodel.Status) bool { return s.Version == 3 && len(s.Unsettled) == 0 })
	r.answers("a=three")
}

func TestTheProxyHoldsRequestsWhileARestartedServerLoads(t *testing.T) {
	t.Parallel()
	// No poll comes in time: the dropped connection must tell.
	r := newReplica(t, protocoltest.Triton, func(a *Agent) { a.pace.poll = time.Hour })
	url := serve(t, r.Proxy(split.NewForwarder(split.Options{})))
	r.hold("a=one")
	if status, _ := request(t, http.MethodPost, url+"/v2//repository/models/a/unload", ""); status != http.StatusForbidden {
		t.Errorf("an unload is %d", status)
	}
	release := r.server.Stall("a")
	r.server.Restart()
	r.awaitLoadsUnderWay(1)
	time.AfterFunc(50*time.Millisecond, release)
	if got := r.server.Answer(url, "a"); got != "one" {
		t.Errorf("the answer is %q", got)
	}
}

func TestTheProxyPassesUpgradesButNotToHTTP2(t *testing.T) {
	t.Parallel()
	server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			return
		}
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		_, _ = io.Copy(conn, buffered)
	}))
	r := &replica{t: t}
	r.start(Options{Protocol: spec.LoadV2, Server: server, Dir: t.TempDir()})
	r.Set(multimodel.Roster{})
	url := serve(t, r.Proxy(split.NewForwarder(split.Options{})))
	for upgrade, want := range map[string]string{"websocket": "101", "h2c": "200"} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "GET /chat HTTP/1.1\r\nHost: host\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", upgrade)
		lines := bufio.NewScanner(conn)
		if lines.Scan(); !strings.Contains(lines.Text(), want) {
			t.Fatalf("%s: %s", upgrade, lines.Text())
		}
		for lines.Text() != "" {
			lines.Scan() // Past the headers.
		}
		if want == "101" {
			if fmt.Fprintln(conn, "echo"); !lines.Scan() || lines.Text() != "echo" {
				t.Errorf("got %q back", lines.Text())
			}
		}
	}
}
