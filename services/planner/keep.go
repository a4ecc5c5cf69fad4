package planner

import (
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// redraft asks for a revision's document again, with the pins that it has.
func redraft(from *revision.Revision) *revision.Revision {
	draft := revision.Draft(from.Sent())
	draft.Pins, draft.RollbackOf, draft.Code = from.Pins, from.RollbackOf, from.CodeImage()
	draft.Pins.Models = maps.Clone(from.Pins.Models)
	inherit(draft, from)
	return draft
}

// patched asks for a patched document, with the pins that the patch leaves standing. Naming
// an input pins it anew even if its value is the same, which is how to pick up a moved tag.
func patched(base *revision.Revision, sent spec.Document, patch spec.Patch) *revision.Revision {
	draft := revision.Draft(sent)
	doc := draft.Document
	// On the local target, deploy decides whether there is an image at all.
	if !patch.Touches("build") && !patch.Touches("image") && !patch.Touches("deploy") {
		draft.Pins, draft.Code = base.Pins, base.CodeImage()
	} else if was, now := base.Document.Spec.Build, doc.Spec.Build; was != nil && now != nil {
		draft.Pins = untouchedBuild(base.Pins, func(field string) bool { return patch.Touches("build", field) })
	} else if was == now && !patch.Touches("image") {
		draft.Pins = base.Pins
	}
	keepSidecars(draft, base, patch)
	draft.Pins.Models = map[string]revision.Files{}
	for _, m := range draft.Spec().Models {
		if pin, ok := base.Pins.Models[m.Name]; ok && sameOrigin(m, doc, base) && !patch.Touches("models", m.Name, "uri") && !patch.Touches("model", "uri") {
			draft.Pins.Models[m.Name] = pin
		}
	}
	inherit(draft, base)
	return draft
}

func untouchedBuild(pins revision.Pins, touches func(field string) bool) revision.Pins {
	touchesAny := func(fields ...string) bool { return slices.ContainsFunc(fields, touches) }
	if touchesAny("platform") {
		pins.Platform = ""
	}
	if touchesAny("platform", "base", "dockerfile", "python", "bento", "external") {
		pins.Image, pins.Build.Images = "", nil
	}
	if touchesAny("context", "bento", "external") {
		pins.Context, pins.Bento, pins.Build.Content, pins.Build.Origin = nil, nil, "", ""
	}
	if touchesAny("args", "secrets", "compression", "base", "external") {
		pins.Build.Args, pins.Build.Secrets, pins.Build.Compression = nil, nil, ""
	}
	if touchesAny("force") {
		pins.Build.ForcedBy = ""
	}
	return pins
}

// force has a draft that asks for it built anew, unless it keeps an earlier request's forced build.
func force(draft *revision.Revision, request string) {
	if b := draft.Document.Spec.Build; b != nil && b.Force && draft.Pins.Build.ForcedBy == "" {
		draft.Pins.Build.ForcedBy = request
	}
}

// inherit hands down, for each model whose pin or outside key the draft keeps,
// its credentials and what was seeded, so that seeding it again needs no origin.
func inherit(draft, from *revision.Revision) {
	draft.Inherited, draft.Access = map[string]revision.Model{}, map[string]revision.Access{}
	for _, m := range draft.Spec().Models {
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
