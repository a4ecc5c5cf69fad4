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
		if pin, ok := base.Pins.Models[m.Name]; ok && sameOrigin(m, doc, base) && !patch.Touches("models", m.Name, "uri") {
			pins.Models[m.Name] = pin
		}
	}
	return pins
}

// inherit hands down, for each model whose pin or outside key the draft keeps,
// its credentials and what was seeded, so that seeding it again needs no origin.
func inherit(draft, from *revision.Revision) {
	draft.Inherited, draft.Access = map[string]revision.Model{}, map[string]revision.Access{}
	for _, m := range draft.Document.Spec.Models {
		if _, pinned := draft.Pins.Models[m.Name]; !pinned && m.External == "" || !sameOrigin(m, draft.Document, from) {
			continue
		}
		draft.Access[m.Name] = from.Access[m.Name]
		old := from.Model(m.Name)
		if seeded, ok := from.Seeded(m.Name); ok && m.SHA256 == old.SHA256 && m.Digest == old.Digest && m.Unpack == old.Unpack {
			draft.Inherited[m.Name] = seeded
		}
	}
}

// sameOrigin reports whether a document's model reads the same files as a revision's, and as the same reader.
func sameOrigin(m spec.Model, doc spec.ModelService, rev *revision.Revision) bool {
	old := rev.Model(m.Name)
	return old != nil && m.URI == old.URI && m.External == old.External && m.Layout == old.Layout &&
		slices.Equal(m.Include, old.Include) && slices.Equal(m.Exclude, old.Exclude) &&
		m.Secret == old.Secret && doc.Spec.ServiceAccountName == rev.Document.Spec.ServiceAccountName
}
