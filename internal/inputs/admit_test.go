package inputs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/policy"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// listener is an origin that has nothing, and a tenant whose Secret "endpoints" sends every source there.
type listener struct {
	*Inputs
	t    *testing.T
	host string
	rev  *revision.Revision

	mu    sync.Mutex
	heard []string
}

func listen(t *testing.T, change func(cfg *config.Config)) *listener {
	l := &listener{t: t, rev: &revision.Revision{Ref: events.ModelService("team-a", "iris")}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heard = append(l.heard, fmt.Sprint(r.Host, r.URL, r.Header))
		if r.URL.Path == "/moved" {
			w.Header().Set("Location", "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/m")
			w.WriteHeader(http.StatusFound)
			return
		}
		http.NotFound(w, r)
	}))
	t.Cleanup(server.Close)
	cfg := config.Default()
	cfg.Registry.Address, cfg.Sources.AllowAddresses = "platform.test", []string{"127.0.0.1"}
	cfg.Policy.SourceHosts = policy.SourceHosts{"127.0.0.1"}
	change(&cfg)
	var err error
	if l.Inputs, err = New(cfg); err != nil {
		t.Fatal(err)
	}
	l.host, l.Cluster = server.Listener.Addr().String(), withSecrets(t, map[string]map[string]string{"team-a/endpoints": {
		"AWS_ENDPOINT_URL": server.URL, "STORAGE_EMULATOR_HOST": server.URL, "HF_ENDPOINT": server.URL,
		"YATAI_ENDPOINT": server.URL, "YATAI_API_TOKEN": "a:b:c", "AZURE_SERVICE_URL": server.URL,
	}})
	return l
}

func (l *listener) uris() []string {
	return []string{"http://" + l.host + "/m", "s3://bucket/m", "gs://bucket/m", "hf://owner/m", "yatai://models/m:1", "https://account.blob.core.windows.net/c/m"}
}

func (l *listener) pin(uri string) error {
	_, _, err := l.PinModel(l.t.Context(), l.rev, spec.Model{Name: "m", Secret: "endpoints"}, uri, PinOptions{})
	return err
}

func (l *listener) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	heard := strings.Join(l.heard, "\n")
	l.heard = nil
	return heard
}

func TestSourceHostsHoldForEveryOrigin(t *testing.T) {
	closed := listen(t, func(cfg *config.Config) { cfg.Policy.SourceHosts = policy.SourceHosts{"models.test"} })
	refused := func(err error) {
		t.Helper()
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "policy.sourceHosts", closed.host)
	}
	repository := "git+http://" + closed.host + "/code.git"
	closed.rev.Document.Spec.Build = &spec.Build{Context: repository}
	closed.rev.Defaults.Initializers = map[string]string{"hdfs": "initializer"}
	_, err := closed.PinContext(t.Context(), closed.rev, PinOptions{})
	refused(err)
	for _, uri := range closed.uris() {
		refused(closed.pin(uri))
	}
	for _, uri := range append(closed.uris(), repository, "hdfs://"+closed.host+"/m") {
		refused(closed.AdmitOrigin(t.Context(), closed.rev, uri, "endpoints"))
	}
	sourcetest.WantFault(t, closed.AdmitOrigin(t.Context(), closed.rev, "s3://bucket/m", "gone"), fault.KindPermanent, fault.CredentialsNotFound, "policy.sourceHosts")

	open := listen(t, func(*config.Config) {})
	for _, uri := range open.uris() {
		if err := open.AdmitOrigin(t.Context(), open.rev, uri, "endpoints"); err != nil {
			t.Errorf("%s: %v", uri, err)
		}
	}
	if heard := closed.take() + open.take(); heard != "" {
		t.Errorf("an origin was asked:\n%s", heard)
	}
	sourcetest.WantFault(t, open.pin("http://"+open.host+"/moved"), fault.KindPermanent, fault.Forbidden, "redirects", "localhost", "policy.sourceHosts")
}

func TestADocumentIsLentNothingOfThePlatforms(t *testing.T) {
	for _, variable := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HF_TOKEN", "YATAI_API_TOKEN", "AZURE_STORAGE_SAS_TOKEN"} {
		t.Setenv(variable, "the-platforms")
	}
	l := listen(t, func(*config.Config) {})
	for _, uri := range l.uris() {
		err := l.pin(uri)
		if heard := l.take(); heard == "" || strings.Contains(heard, "the-platforms") {
			t.Errorf("for %s (%v) the origin heard:\n%s", uri, err, heard)
		}
	}

	file := filepath.Join(t.TempDir(), "weights")
	if err := os.WriteFile(file, []byte("the platform's"), 0o600); err != nil {
		t.Fatal(err)
	}
	sourcetest.WantFault(t, l.pin("file://"+file), fault.KindPermanent, fault.Forbidden, "sources.fileRoots")

	inside := listen(t, func(cfg *config.Config) { cfg.Sources.AllowAddresses = nil })
	for _, uri := range append(inside.uris(), "oci://"+inside.host+"/m:1") {
		sourcetest.WantFault(t, inside.pin(uri), fault.KindPermanent, fault.Forbidden, "sources.allowAddresses")
	}
}
