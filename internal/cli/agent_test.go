package cli

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/agent"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol/protocoltest"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// sidecar is a running `slipway agent`.
type sidecar struct {
	Listen, Control string
	key             ed25519.PrivateKey
	// stop is SIGTERM.
	stop func()
	exit chan int
}

func startSidecar(t *testing.T, server, dir string) sidecar {
	public, private, _ := ed25519.GenerateKey(nil)
	write(t, "roster/"+agent.KeyFile, base64.StdEncoding.EncodeToString(public))
	write(t, "roster/"+agent.RosterFile, `{"version": 1}`)
	ctx, stop := context.WithCancel(t.Context())
	s := sidecar{key: private, stop: stop, exit: make(chan int, 1)}
	logs, out := io.Pipe()
	go func() {
		defer out.Close()
		defer close(s.exit)
		s.exit <- Run(ctx, []string{
			"agent", "--protocol=v2", "--server-port", server[strings.LastIndex(server, ":")+1:], "--dir", dir, "--roster-dir=roster",
			"--listen=127.0.0.1:0", "--control=127.0.0.1:0", "--plain-http",
		}, Streams{Out: io.Discard, Err: out}, Services{})
	}()
	t.Cleanup(func() { <-s.exit })
	if err := json.NewDecoder(logs).Decode(&s); err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(io.Discard, logs) }()
	return s
}

func TestTheAgentPullsAWeightsImageAndServesIt(t *testing.T) {
	isolateFetch(t)
	address := artifactsRegistry(t)
	artifacts := address + "/team-a/slipway_artifacts"
	write(t, "model/"+protocoltest.WeightsFile, string(protocoltest.Weights("one")))
	pushed := fetchJob(t, "./model --listing "+artifacts+"@"+fetchJob(t, "./model --pin "+artifacts).Pinned+
		" --push "+address+`/team-a/slipway_weights --push-plain-http --form {"dir":"/models","compression":"none","maxLayers":4}`).Fetched
	// Nodes know the registry by an address at which the agent would find nothing.
	nodes := httptest.NewServer(http.NotFoundHandler())
	defer nodes.Close()
	pull := nodes.Listener.Addr().String()
	setenv(t, config.Registry{Address: address, PullAddress: pull}.PodEnv())

	dir := t.TempDir()
	server := protocoltest.Start(t, protocoltest.Triton, dir)
	s := startSidecar(t, server.URL, dir)
	roster := multimodel.Roster{Version: 2, Models: []multimodel.Entry{
		{ServedName: "direct", Image: pushed.Image, Digest: pushed.Digest},
		{ServedName: "renamed", Image: strings.Replace(pushed.Image, address, pull, 1), Digest: pushed.Digest},
		{ServedName: "other", Image: pushed.Image, Digest: "sha256:" + strings.Repeat("0", 64)},
	}}
	status, err := agent.Send(t.Context(), http.DefaultClient, "http://"+s.Control, agent.Sign(s.key, roster), time.Minute)
	if other := status.Unsettled["other"]; err != nil || len(status.Unsettled) != 1 || other.State != multimodel.Failed || other.Reason != fault.ChecksumMismatch {
		t.Fatalf("%+v, %v", status, err)
	}
	roster.Version, roster.Models = 3, roster.Models[:2]
	if _, err := agent.Send(t.Context(), http.DefaultClient, "http://"+s.Control, agent.Sign(s.key, roster), 0); err != nil {
		t.Fatal(err)
	}
	for _, e := range roster.Models {
		if got := server.Answer("http://"+s.Listen, e.ServedName); got != "one" {
			t.Errorf("%s answers %q", e.ServedName, got)
		}
	}
}

func TestAStoppedAgentFinishesItsStreams(t *testing.T) {
	isolate(t)
	rest := make(chan string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			fmt.Fprintln(w, "first")
			_ = http.NewResponseController(w).Flush()
			fmt.Fprintln(w, <-rest)
		}
	}))
	defer server.Close()
	defer close(rest)
	s := startSidecar(t, server.URL, t.TempDir())
	resp, err := http.Get("http://" + s.Listen + "/stream")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	lines := bufio.NewScanner(resp.Body)
	if !lines.Scan() || lines.Text() != "first" {
		t.Fatalf("the stream starts with %q", lines.Text())
	}
	s.stop()
	testkit.Eventually(t, "the port to close", func() error {
		if conn, err := net.Dial("tcp", s.Listen); err == nil {
			conn.Close()
			return fmt.Errorf("%s is open", s.Listen)
		}
		return nil
	})
	if len(s.exit) > 0 {
		t.Error("it exited with a stream open")
	}
	rest <- "last"
	if !lines.Scan() || lines.Text() != "last" || <-s.exit != exitDone {
		t.Errorf("the stream ends with %q", lines.Text())
	}
}

func TestTheAgentRefusesABadCommandLine(t *testing.T) {
	isolate(t)
	const good = "agent --protocol v2 --server-port 1 --roster-dir r --dir /d "
	for flags, want := range map[string]string{
		"--protocol v3": "vllm-lora", "--dir d": "absolute", "--protocol dynamo-lora": "--system-port", "--concurrency 0": "more than 0",
	} {
		run(t, "", strings.Fields(good+flags)...).expect(t, 2, want)
	}
}
