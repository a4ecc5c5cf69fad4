package revision

import (
	"cmp"
	"slices"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// Bento is what a Bento adds to its document.
type Bento struct {
	// Tag is NAME:VERSION, as its bento.yaml has it.
	Tag       string `json:"tag"`
	Port      int32  `json:"port"`
	ReadyPath string `json:"readyPath"`
	// Models each have a name, a mountPath and a URI, with what that URI needs.
	Models []spec.Model `json:"models,omitempty"`
}

// under returns the spec with the Bento's values where it has none. The document's
// own models stay first, so that MODEL_DIR keeps its meaning.
func (b *Bento) under(s spec.ServiceSpec) spec.ServiceSpec {
	if b == nil || s.Build == nil {
		return s
	}
	s.Port, s.ReadyPath = cmp.Or(s.Port, b.Port), cmp.Or(s.ReadyPath, b.ReadyPath)
	s.Models = slices.Clone(s.Models)
	for _, own := range b.Models {
		i := slices.IndexFunc(s.Models, func(m spec.Model) bool { return m.Name == own.Name })
		if i < 0 {
			i, s.Models = len(s.Models), append(s.Models, spec.Model{Name: own.Name})
		}
		m := &s.Models[i]
		m.MountPath, m.Delivery = cmp.Or(m.MountPath, own.MountPath), cmp.Or(m.Delivery, s.Build.ModelDelivery)
		if m.URI+m.External == "" {
			m.URI, m.Unpack = own.URI, own.Unpack
			if len(m.Include)+len(m.Exclude) == 0 {
				m.Include, m.Exclude = own.Include, own.Exclude
			}
			if m.Scheme() == "yatai" {
				m.Secret = cmp.Or(m.Secret, s.Build.ContextSecret)
			}
		}
		if m.Scheme() == "hf" {
			m.Layout = cmp.Or(m.Layout, own.Layout)
		}
	}
	return s
}
