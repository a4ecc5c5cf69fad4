package cli

import (
	"context"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
)

const childArgs = "SLIPWAY_TEST_ARGS"

// runApart runs a command line in a process of its own, since Go reads proxies
// and the system's authorities once. Every name leads to loopback there.
func runApart(t *testing.T, line string, env ...string) result {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), append(env, childArgs+"="+line)...), &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return result{cmd.ProcessState.ExitCode(), out.String(), errs.String()}
}

// serveApart is the other side of runApart. In the test's own process it does nothing.
func serveApart(t *testing.T) {
	line := os.Getenv(childArgs)
	if line == "" {
		return
	}
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerWithLoopback(server)
		return client, nil
	}}
	os.Exit(Run(t.Context(), strings.Fields(line), Streams{Out: os.Stdout, Err: os.Stderr}, Services{}))
}

// answerWithLoopback answers one question of DNS over a stream.
func answerWithLoopback(conn net.Conn) {
	defer conn.Close()
	query := make([]byte, 1500)
	n, _ := conn.Read(query)
	var m dnsmessage.Message
	if n < 2 || m.Unpack(query[2:n]) != nil {
		return
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	if answer, err := m.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
	}
}

// behindTLS serves a plain server under a name that httptest's certificate covers.
func behindTLS(t *testing.T, name, plain string) (host, authority string) {
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: strings.TrimPrefix(plain, "http://")}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return fmt.Sprintf("%s.example.com:%d", name, server.Listener.Addr().(*net.TCPAddr).Port),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// connectProxy tunnels to loopback. take returns the hosts that it was asked for since the last call.
func connectProxy(t *testing.T) (address string, take func() map[string]bool) {
	var mu sync.Mutex
	asked := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		asked[r.Host] = true
		mu.Unlock()
		origin, dialErr := net.Dial("tcp", "127.0.0.1:"+r.URL.Port())
		client, _, err := http.NewResponseController(w).Hijack()
		if err := errors.Join(dialErr, err); err != nil || r.Method != http.MethodConnect {
			t.Errorf("%s %s: %v", r.Method, r.Host, err)
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer origin.Close()
			_, _ = io.Copy(origin, client)
		}()
		_, _ = io.Copy(client, origin)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() map[string]bool {
		mu.Lock()
		defer mu.Unlock()
		taken := asked
		asked = map[string]bool{}
		return taken
	}
}

func TestPrivateAuthorityAndProxyServeSourcesAndRegistries(t *testing.T) {
	serveApart(t)
	isolateFetch(t)
	bucket := s3test.New(t, s3test.Options{})
	uri := bucket.Put("m/a.bin", []byte("weights"))
	setenv(t, bucket.Vars())
	plainRegistry := artifactsRegistry(t)
	pinned := fetchJob(t, uri+" --pin "+plainRegistry+"/team/artifacts").Pinned
	pushModelImage(t, plainRegistry+"/team/iris:1")

	origin, authority := behindTLS(t, "s3", bucket.URL)
	registry, _ := behindTLS(t, "registry", plainRegistry)
	t.Setenv("AWS_ENDPOINT_URL", "https://"+origin)
	dockerLogin(t, registry, "password")
	write(t, "ca.pem", authority)
	proxy, tunnelled := connectProxy(t)
	fromBoth := "fetch " + uri + " out --listing " + registry + "/team/artifacts@" + pinned
	fromImage := "fetch oci://" + registry + "/team/iris:1 image"

	runApart(t, "fetch "+uri+" out").expect(t, exitFailed, "s3.example.com", "SSL_CERT_FILE")
	runApart(t, fromBoth).expect(t, exitFailed, "registry.example.com", "SSL_CERT_FILE")
	runApart(t, fromImage).expect(t, exitFailed, "registry.example.com", "SSL_CERT_FILE")

	for _, trust := range []string{"SSL_CERT_FILE=ca.pem", "SLIPWAY_CA=" + authority} {
		runApart(t, fromBoth, trust, "HTTPS_PROXY="+proxy).expect(t, exitDone)
		if hosts := tunnelled(); !hosts[origin] || !hosts[registry] || read(t, "out/a.bin") != "weights" {
			t.Errorf("with HTTPS_PROXY, the proxy saw %v", hosts)
		}
		runApart(t, fromImage, trust, "HTTPS_PROXY="+proxy).expect(t, exitDone)
		if hosts := tunnelled(); !hosts[registry] || read(t, "image/m.bin") != "weights" {
			t.Errorf("for an image, the proxy saw %v", hosts)
		}
		if err := os.RemoveAll("out"); err != nil {
			t.Fatal(err)
		}
	}
	for direct, proxied := range map[string]string{"registry.example.com": origin, "s3.example.com": registry} {
		runApart(t, fromBoth+" --store "+direct, "SSL_CERT_FILE=ca.pem", "HTTPS_PROXY="+proxy, "NO_PROXY="+direct).expect(t, exitDone)
		if hosts := tunnelled(); len(hosts) != 1 || !hosts[proxied] {
			t.Errorf("with NO_PROXY=%s, the proxy saw %v", direct, hosts)
		}
	}
}
