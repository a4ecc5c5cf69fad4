package bento_test

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/bento"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
)

// Whatever bento.yaml says, the trees that come of it fit under a directory, and a mistake fails for good.
func FuzzManifest(f *testing.F) {
	f.Add(head + "models: [clf:v1, {tag: 'other:v2', alias: o, creation_time: '2024-01-02T03:04:05'}]\nimage: {python_version: 3.10}\n")
	f.Add(head + "entry_service: b\nenvs: [{name: K, stage: build}]\nservices: [{name: a}, {name: b, config: {http: {port: 80}, endpoints: {readyz: ok}}}]\n")
	f.Add(head + "models:\n- {tag: 'a--b:" + commit + "', registry: huggingface, metadata: {model_id: a/b, revision: " + commit + ", endpoint: 'https://hub.invalid', include: ['*.bin']}}\n")
	f.Add(head + "models: ['../../x:v1']\n")
	base := snapshot.New(source.Listing{}, nil)
	for _, name := range []string{"models/clf/v1/model.yaml", "models/clf/v1/saved.pkl", "models/clf/latest", "src/service.py", "env/python/requirements.txt", bento.Dockerfile} {
		base = base.With(name, []byte("v1"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, err := bento.Read(t.Context(), base.With("bento.yaml", []byte(text)), "svc:latest")
		if err != nil {
			if fault.Of(err).Kind != fault.KindPermanent {
				t.Errorf("%v would be retried", err)
			}
			return
		}
		if p := b.Pins; !strings.HasPrefix(p.Tag, "svc:") || p.Port < 1 || p.Port > 65535 || !strings.HasPrefix(p.ReadyPath, "/") {
			t.Errorf("got %+v", p)
		}
		for _, tree := range append(b.Inside, b.Code) {
			if err := tree.Listing.Validate(); err != nil {
				t.Error(err)
			}
		}
	})
}
