//go:build e2e && e2efull

package e2e

import (
	"crypto/rand"
	"crypto/tls"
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
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// certificate returns the files of one for an IP address, which is its own authority.
func certificate(t *testing.T, ip string) (cert, key string) {
	dir := t.TempDir()
	cert, key = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(exec.Command("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert,
		"-subj", "/CN=test", "-addext", "subjectAltName=IP:"+ip).Output())
	return cert, key
}

// tokenRegistry is the cluster's registry behind a token service, at an address of its own.
type tokenRegistry struct {
	address  string
	password atomic.Value
	// writes, if not 0, is the status that answers every write.
	writes atomic.Int32
	// scopes holds what each token was given for.
	scopes sync.Map
}

// startTokenRegistry has TLS if it is given a certificate. It lets nobody write a layer cache.
func startTokenRegistry(t *testing.T, certificates ...tls.Certificate) *tokenRegistry {
	r, scheme := &tokenRegistry{}, "http"
	if len(certificates) > 0 {
		scheme = "https"
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv("E2E_REGISTRY")})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := &httptest.Server{Listener: must(net.Listen("tcp", rig.Host()+":0")), Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, password, _ := req.BasicAuth()
		_, known := r.scopes.Load(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
		writes := req.Method != http.MethodGet && req.Method != http.MethodHead
		switch status := int(r.writes.Load()); {
		case req.URL.Path == "/token" && password == r.password.Load():
			token := rand.Text()
			r.scopes.Store(token, strings.Join(req.URL.Query()["scope"], " "))
			fmt.Fprintf(w, `{"token": %q}`, token)
		case !known:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s://%s/token",service="test"`, scheme, r.address))
			w.WriteHeader(http.StatusUnauthorized)
		case writes && status != 0:
			w.WriteHeader(status)
		case writes && strings.Contains(req.URL.Path, "/slipway_cache/"):
			w.WriteHeader(http.StatusForbidden)
		default:
			req.Header.Set("X-Forwarded-Proto", scheme)
			proxy.ServeHTTP(w, req)
		}
	})}}
	r.address = server.Listener.Addr().String()
	if server.TLS = (&tls.Config{Certificates: certificates}); scheme == "https" {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return r
}

// setPassword changes it in the registry and in the namespace's Secret "push", and ends every token.
func (r *tokenRegistry) setPassword(s *space, password string) {
	r.password.Store(password)
	r.scopes.Clear()
	_ = s.core("secrets").Delete(s.t.Context(), "push", metav1.DeleteOptions{}) // At first there is none.
	s.create(`{apiVersion: v1, kind: Secret, metadata: {name: push}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}`,
		fmt.Sprintf(`{"auths": {%q: {"username": "team", "password": %q}}}`, r.address, password))
}

func TestAPushToARegistryWithTokens(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineDaemon, spec.EngineBuildKit, spec.EngineKaniko}, func(t *testing.T, h *harness, engine spec.Engine) {
		r := startTokenRegistry(t)
		repository := r.address + "/" + h.ref.Namespace + "/own"
		push := fmt.Sprintf("push: {repository: %s, secret: push, plainHTTP: true}", repository)
		for _, password := range []string{"first", "second"} {
			r.setPassword(h.space, password)
			if status := h.builds("FROM BASE\nRUN echo "+password+" >/file\n", push); !strings.HasPrefix(status.Image, repository+"@") {
				t.Errorf("the image is %s", status.Image)
			}
		}
		r.scopes.Range(func(_, scopes any) bool {
			for scope := range strings.FieldsSeq(scopes.(string)) {
				if engine != spec.EngineKaniko && !strings.HasPrefix(scope, "repository:"+h.ref.Namespace+"/own:") {
					t.Errorf("a token was asked for %s", scope)
				}
			}
			return true
		})

		r.writes.Store(http.StatusForbidden)
		h.failsToBuild("FROM BASE\nRUN echo refused >/file\n", push, fault.RegistryDenied, "403")
		r.writes.Store(http.StatusServiceUnavailable)
		stage := h.outcome(1, "apply", "-f", h.dockerfile("FROM BASE\nRUN echo down >/file\n", push)).Stages[events.StageBuild]
		if stage.Reason != fault.RegistryUnavailable {
			t.Errorf("in an outage: %+v", stage)
		}
	})
}

func TestAJobReachesThePlatformsRegistryAtItsOwnAddressWithItsCAAndSecret(t *testing.T) {
	t.Parallel()
	for _, engine := range []spec.Engine{spec.EngineBuildKit, spec.EngineKaniko} {
		t.Run(string(engine), func(t *testing.T) {
			s := newSpace(t)
			cert, key := certificate(t, rig.Host())
			r := startTokenRegistry(t, must(tls.LoadX509KeyPair(cert, key)))
			r.setPassword(s, "platform")
			settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), fmt.Sprintf(
				`{registry: {plainHTTP: false, pullAddress: %q, username: team, password: platform}, build: {%s},
kubernetes: {registrySecret: push, fetch: {env: {AWS_EC2_METADATA_DISABLED: "true"}}}}`, os.Getenv("E2E_REGISTRY"), engineSettings(t, engine)))
			h := &harness{space: s, example: t.TempDir(), Dev: rig.StartDevWith(t, map[string]string{"SSL_CERT_FILE": cert},
				"--config", settings, "--kubeconfig", os.Getenv("E2E_KUBECONFIG"), "--registry", r.address, "--retry-for", "5s")}

			if status := h.builds("FROM BASE\nRUN echo private >/file\n", ""); fileIn(status, "file") != "private\n" {
				t.Errorf("the image is %s", status.Image)
			}
			// The cache could not be written, which fails nothing.
			contains(t, h.buildLog(), r.address+"/busybox@", "403")
		})
	}
}

func TestABuilderThatDiesAfterThePushTakesThatImage(t *testing.T) {
	withEach(t, []spec.Engine{spec.EngineDaemon, spec.EngineKaniko}, func(t *testing.T, h *harness, _ spec.Engine) {
		builder := h.Info().PIDs["builder"][0]
		tags := &rig.Immutable{Repository: "/own", AfterFirst: func() { _ = syscall.Kill(builder, syscall.SIGKILL) }}
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: os.Getenv("E2E_REGISTRY")})
		address := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { tags.Hook(w, r, proxy) }))
		status := h.builds("FROM BASE\nRUN head -c 16 /dev/urandom >/never-the-same\n",
			fmt.Sprintf("force: true, push: {repository: %s/%s/own, plainHTTP: true}", strings.TrimPrefix(address, "http://"), h.ref.Namespace))
		if pushed := tags.Digests(); status.Stages[events.StageBuild].Attempts != 2 || len(pushed) != 1 || !strings.HasSuffix(status.Image, pushed[0]) {
			t.Errorf("the registry got %v, and the status is %+v", pushed, status)
		}
		h.awaitNoBuild()
	})
}
