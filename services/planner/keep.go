package planner

import (
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// redraft asks for a revision's document again, with the pins that it has.
func redraft(from *revision.Revision) *revision.Revision {
	draft := &revision.Revision{Ref: from.Ref, Document: from.Document, Pins: from.Pins, RollbackOf: from.RollbackOf}
	draft.Pins.Models = maps.Clone(from.Pins.Models)
	inherit(draft, from)
	return draft
}

// untouchedPins returns the pins that a patch leaves standing. Naming an input
// pins it anew even if its value is the same, which is how to pick up a moved tag.
func untouchedPins(base *revision.Revision, doc spec.ModelService, patch spec.Patch) revision.Pins {
	pins := revision.Pins{Models: map[string]revision.Files{}}
	if !patch.Touches("build", "platform") && (doc.Spec.Build == nil) == (base.Document.Spec.Build == nil) {
		pins.Platform = base.Pins.Platform
		if imageOf(doc.Spec) == imageOf(base.Document.Spec) && !patch.Touches("image") && !patch.Touches("build", "base") {
			pins.Image = base.Pins.Image
		}
	}
	if kept := base.Pins.Context; kept != nil && doc.Spec.Build != nil && doc.Spec.Build.Context == kept.URI {
		pins.Context = kept
	}
	for _, m := range doc.Spec.Models {
		if pin, ok := base.Pins.Models[m.Name]; ok && sameOrigin(m, *base.Model(m.Name)) && !patch.Touches("models", m.Name, "uri") {
			pins.Models[m.Name] = pin
		}
	}
	return pins
}

// inherit hands down what was seeded for each model whose pin or outside key
// the draft keeps, so that seeding it again needs no origin.
func inherit(draft, from *revision.Revision) {
	draft.Inherited = map[string]revision.Model{}
	for _, m := range draft.Document.Spec.Models {
		seeded, ok := from.Seeded(m.Name)
		if _, pinned := draft.Pins.Models[m.Name]; !ok || !pinned && m.External == "" {
			continue
		}
		if old := from.Model(m.Name); sameOrigin(m, *old) && m.SHA256 == old.SHA256 && m.Digest == old.Digest && m.Unpack == old.Unpack {
			draft.Inherited[m.Name] = seeded
		}
	}
}

func sameOrigin(a, b spec.Model) bool {
	return a.URI == b.URI && a.External == b.External && slices.Equal(a.Include, b.Include) && slices.Equal(a.Exclude, b.Exclude)
}
