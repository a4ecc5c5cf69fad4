//go:build e2e && e2efull

package e2e

import (
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

func TestAnImageVolumeServes(t *testing.T) {
	h, origin := newHarness(t), rig.StartOrigin(t, "127.0.0.1")
	model := "delivery: image, uri: " + origin.Put("/weights.json", rig.Weights(t, "first"))
	first := h.deploy(service{model: model}, "first")

	origin.Put("/weights.json", rig.Weights(t, "second"))
	second := h.deploy(service{model: model + ", compression: zstd"}, "second")
	if second.Image != first.Image || second.Models[0].Image == first.Models[0].Image {
		t.Errorf("new weights turned %+v into %+v", first, second)
	}

	origin.Set(rig.Off)
	h.answers(h.outcome(0, "rollback", "iris"), "first")
}
