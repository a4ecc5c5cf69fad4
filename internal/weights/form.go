package weights

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// ImageDir is where an image of its own has a model, as KServe expects.
	ImageDir = "/models"

	// layerBudget is the most layers of weights in one image. With the deepest of common bases it leaves it well under 100.
	layerBudget = 48

	// format changes whenever the same files would give other layers.
	format = 1
)

// Form is how a model's files lie in an image.
type Form struct {
	// Dir is the absolute directory that has them.
	Dir         string           `json:"dir"`
	Compression spec.Compression `json:"compression"`
	MaxLayers   int              `json:"maxLayers"`
	Platform    string           `json:"platform,omitempty"`
}

// FormOf returns the form that a model's delivery asks for. Any but bake gives an image of its own.
func FormOf(rev *revision.Revision, m spec.Model) Form {
	f := Form{Dir: ImageDir, Compression: cmp.Or(m.Compression, spec.CompressionNone), MaxLayers: layerBudget, Platform: rev.Pins.Platform}
	if m.Delivery == spec.DeliveryBake {
		f.Dir, f.MaxLayers = path.Clean(m.MountPath), layerShare(rev)
	}
	return f
}

// layerShare is the most layers that one baked model may have. Those with fewer
// files leave the rest to the others, so that a small one regroups no large one's.
func layerShare(rev *revision.Revision) int {
	var needs []int
	for _, m := range rev.Baked() {
		need := layerBudget
		if pin, listed := rev.Pins.Models[m.Name]; listed && !m.Unpack && m.Scheme() != "oci" {
			need = min(pin.Count, need)
		}
		needs = append(needs, need)
	}
	slices.Sort(needs)
	left := layerBudget
	for i, need := range needs {
		if share := left / (len(needs) - i); need > share {
			return max(share, 1)
		}
		left -= need
	}
	return layerBudget
}

func (f Form) String() string {
	return fmt.Sprintf("v%d %s %s %d %s", format, f.Platform, f.Compression, f.MaxLayers, f.Dir)
}

// layerKey leaves out what does not change a layer's bytes, so that more images share it.
func (f Form) layerKey(files string) string { return key("layer", format, f.Dir, f.Compression, files) }

func (f Form) imageKey(model string) string { return key("image", f, model) }

func key(parts ...any) string {
	return verify.Digest(fmt.Appendf(nil, "%q", parts))[len("sha256:"):]
}
