//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestAHubModelAndTwoAdaptersEachUseTheirOwnSecretSideBySide(t *testing.T) {
	h, _ := newSpace(t).withStore()
	// No origin sends a file until all three have been asked for one.
	var asked sync.WaitGroup
	together := func(upstream, file string) string {
		asked.Add(1)
		arrived := sync.OnceFunc(asked.Done)
		t.Cleanup(arrived)
		proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(upstream)))
		return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, file) {
				arrived()
				asked.Wait()
			}
			proxy.ServeHTTP(w, r)
		}))
	}
	hub := hubtest.Start(t)
	hub.Commit("acme/base", "main", map[string][]byte{"weights.json": rig.Weights(t, "base")})
	hub.Hide("acme/base", "hub-token")
	h.create(`{apiVersion: v1, kind: Secret, metadata: {name: hub}, stringData: {HF_TOKEN: hub-token, HF_ENDPOINT: %q}}`, together(hub.URL, "weights.json"))
	for _, name := range []string{"first", "second"} {
		server := s3test.New(t, s3test.Options{})
		server.Put(name+"/adapter.bin", []byte(name))
		b := &bucket{endpoint: strings.TrimPrefix(together(server.URL, "adapter.bin"), "http://")}
		h.kserveSecret(name, b, s3test.AccessKey)
		h.kserveSecret(name+"-revoked", b, "revoked")
	}
	with := func(second string) service {
		return service{model: fmt.Sprintf(`uri: "hf://acme/base", secret: hub}, {name: first, uri: %q, secret: first}, {name: second, uri: %q, %s`,
			s3test.URI("first"), s3test.URI("second"), second)}
	}

	contains(t, h.run(2, "apply", "-f", h.file(with("secret: second, mountPath: /mnt/models/first/inner"))), "overlaps")
	if failed := h.outcome(1, "apply", "-f", h.file(with("secret: second-revoked"))); failed.Reason != fault.SourceDenied || !strings.HasPrefix(failed.Message, "model second:") {
		t.Errorf("the model that fails is not named: %+v", failed)
	}
	if status := h.deploy(with("secret: second"), "base"); len(status.Models) != 3 || status.Models[1].Digest == status.Models[2].Digest {
		t.Errorf("the models are %+v", status.Models)
	}
}
