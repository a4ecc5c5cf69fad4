package weights

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func model(shards, small int) (listed []source.File) {
	for i := range shards {
		listed = append(listed, source.File{Path: fmt.Sprintf("model-%05d.safetensors", i), Size: 5 << 30})
	}
	for i := range small {
		listed = append(listed, source.File{Path: fmt.Sprintf("small-%05d.json", i), Size: 100 << 10})
	}
	return listed
}

func TestCutKeepsEveryFileAndTheLimit(t *testing.T) {
	for _, c := range []struct{ shards, small, limit, layers, heaviest int }{
		{4, 3, 48, 5, 1}, {4, 2000, 48, 10, 1}, {48, 0, 48, 48, 1}, {42, 2000, 48, 48, 1},
		{300, 2000, 48, 48, 12}, {300, 10, 2, 2, 300}, {300, 10, 1, 1, 301}, {0, 1, 48, 1, 1},
	} {
		listed := model(c.shards, c.small)
		layers := cut(listed, c.limit)
		if all := (source.Listing{Files: slices.Concat(layers...)}).Sorted().Files; len(layers) != c.layers || !slices.Equal(all, listed) {
			t.Errorf("%+v: %d layers of %d files", c, len(layers), len(all))
		}
		for _, l := range layers {
			if bytes := (source.Listing{Files: l}).Bytes(); bytes > int64(c.heaviest)*5<<30 {
				t.Errorf("%+v: a layer has %d GiB", c, bytes>>30)
			}
		}
	}
}

func TestOneChangeDisturbsFewLayers(t *testing.T) {
	before := model(300, 2000)
	old := cut(before, layerBudget)
	for i := 0; i < len(before); i += 37 {
		grown := slices.Clone(before)
		grown[i].Size += 4096
		added := append(slices.Clone(before), source.File{Path: before[i].Path + ".new", Size: before[i].Size})
		for _, after := range [][]source.File{grown, added, slices.Delete(slices.Clone(before), i, i+1)} {
			changed := slices.DeleteFunc(cut(after, layerBudget), func(l []source.File) bool {
				return slices.ContainsFunc(old, func(o []source.File) bool { return slices.Equal(l, o) })
			})
			if len(changed) > 3 {
				t.Errorf("a change at %s disturbed %d layers", before[i].Path, len(changed))
			}
		}
	}
}

func TestBakedModelsShareTheLayers(t *testing.T) {
	var rev revision.Revision
	for i := range 64 {
		rev.Document.Spec.Models = append(rev.Document.Spec.Models, spec.Model{Name: fmt.Sprint("m", i), Delivery: spec.DeliveryBake})
		var layers int
		for _, m := range rev.Spec().Models {
			layers += FormOf(&rev, m).MaxLayers
		}
		if layers <= i || layers > max(layerBudget, i+1) {
			t.Errorf("%d models may have %d layers", i+1, layers)
		}
	}
}
