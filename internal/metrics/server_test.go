package metrics

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
)

// cutOff is a process that has reached neither NATS nor etcd.
type cutOff struct{}

func (cutOff) Health(context.Context) error { return errors.New("cut off") }
func (cutOff) Read(context.Context) Reading { return Reading{} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAScrapeOverTLSHasNoTenantsTextAndNoMadeUpFigure(t *testing.T) {
	// This server only lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	pair, file := lender.TLS.Certificates[0], filepath.Join(t.TempDir(), "pair.pem")
	if err := os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...), 0o600); err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	defer must(Serve(t.Context(), config.Metrics{Listen: "127.0.0.1:0", TLS: config.ServerTLS{CertFile: file, KeyFile: file}}, cutOff{}, zerolog.New(&log)))()
	var logged struct{ Address string }
	if err := json.Unmarshal([]byte(log.String()), &logged); err != nil {
		t.Fatal(err)
	}

	// A tenant can write a Job's last line.
	Attempted(events.StageSeed, Failed, "FromAJobsLog")
	Attempted(events.StageSeed, Failed, fault.NoSpace)
	Fetched(-1)
	resp, err := lender.Client().Get("https://" + logged.Address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page := string(must(io.ReadAll(resp.Body)))
	for text, want := range map[string]bool{
		`reason="Other"`: true, `reason="NoSpace"`: true, "slipway_fetched_bytes_total 0": true, "slipway_etcd_up 0": true, "go_goroutines": true,
		"FromAJobsLog": false, "slipway_queue_depth": false, "slipway_services": false,
	} {
		if strings.Contains(page, text) != want {
			t.Errorf("the page has %s: %t", text, !want)
		}
	}
}
