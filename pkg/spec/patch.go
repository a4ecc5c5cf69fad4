package spec

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

const directive = "$patch"

// Patch is a JSON merge patch (RFC 7386) for a document, in which
// models, env and components merge by name and {name: x, $patch: delete} removes
// an entry. The zero Patch changes nothing.
type Patch struct {
	root *node
}

// ParsePatch reads one patch from YAML or JSON, and checks its fields and their
// types. [Patch.Apply] checks their values. The error is an [*Error].
func ParsePatch(data []byte, o Options) (Patch, error) {
	var errs Error
	docs := read(data, o.maxBytes(), &errs)
	if len(docs) == 0 {
		return Patch{}, errs.orNil()
	}
	if len(docs) > 1 {
		errs.add("", docs[1].line, "a patch is one document, and this is a second")
	}
	root := docs[0]
	dropClusterFields(root)

	r := newReport(&errs)
	r.lines[""] = root.line
	plain := root.clone()
	r.takeAllDirectives(plain.get("spec"), "spec")
	shape := reflect.TypeFor[ModelService]()
	switch o.Kind {
	case KindAttachedModel:
		shape = reflect.TypeFor[AttachedModel]()
	case KindSizingRequest:
		shape = reflect.TypeFor[SizingRequest]()
		r.takeAllDirectives(plain.get("spec").get("service"), "spec.service")
	}
	r.decode(plain, shape, "")
	if err := errs.orNil(); err != nil {
		return Patch{}, err
	}
	return Patch{root: root}, nil
}

// byName lists the fields of a spec, and of a component, that merge by name.
var byName = []string{"models", "env", "components"}

func (r *report) takeAllDirectives(s *node, path string) {
	for _, list := range byName {
		r.takeDirectives(s.get(list), path+"."+list)
	}
	if components := s.get("components"); components.is(listNode) {
		for i, c := range components.items {
			r.takeAllDirectives(c, itemPath(path+".components", i))
		}
	}
}

// takeDirectives checks the entries of a list that merges by name, and strips their directives.
func (r *report) takeDirectives(list *node, path string) {
	if !list.is(listNode) {
		return
	}
	seen := map[string]bool{}
	for i, entry := range list.items {
		if !entry.is(mapNode) {
			continue
		}
		at, name := itemPath(path, i), entry.get("name").string()
		if name == "" {
			r.errs.add(at+".name", entry.line, "is missing; a patch finds the entry by it")
		} else if seen[name] {
			r.errs.add(at+".name", entry.line, "duplicate name %q", clip(name))
		}
		seen[name] = true
		if d := entry.get(directive); d != nil && d.string() != "delete" {
			r.errs.add(fieldPath(at, directive), d.line, `must be "delete"`)
		}
		entry.remove(directive)
	}
}

// Apply returns base with the patch merged in, validated. The error is an
// [*Error], with the paths of the merged document and the lines of the patch.
func (p Patch) Apply(base Document, o Options) (Document, error) {
	var errs Error
	base, o.Kind = base.Clone(), base.Kind()
	base.Metadata().Namespace = cmp.Or(base.Metadata().Namespace, o.Namespace, defaultNamespace)
	data, err := json.Marshal(base)
	if err != nil {
		errs.add("", 0, "the document to patch is not valid: %v", err)
		return Document{}, &errs
	}
	doc := fromJSON(data)
	if p.root != nil {
		p.keepsIdentity(base, &errs)
		if err := errs.orNil(); err != nil {
			return Document{}, err
		}
		doc = merge(doc, p.root.clone(), "")
	}
	merged := newReport(&errs).document(doc, o)
	if err := errs.orNil(); err != nil {
		return Document{}, err
	}
	return merged, nil
}

func (p Patch) keepsIdentity(base Document, errs *Error) {
	keep := func(path string, n *node, value string) {
		if n != nil && n.string() != value {
			errs.add(path, n.line, "a patch cannot change this from %q", value)
		}
	}
	meta := p.root.get("metadata")
	if meta.is(nullNode) {
		errs.add("metadata", meta.line, "a patch cannot remove this")
	}
	keep("apiVersion", p.root.get("apiVersion"), APIVersion)
	keep("kind", p.root.get("kind"), base.Kind())
	keep("metadata.name", meta.get("name"), base.Metadata().Name)
	keep("metadata.namespace", meta.get("namespace"), base.Metadata().Namespace)
}

// Touches reports whether the patch names a field under spec, or removes
// something that holds it. Models, variables and components go by their names:
// Touches("models", "weights", "uri").
func (p Patch) Touches(path ...string) bool {
	n := p.root.get("spec")
	for _, step := range path {
		switch {
		case n.is(nullNode) || n.has(directive):
			return true
		case n.is(listNode):
			i := n.indexOf(step)
			if i < 0 {
				return false
			}
			n = n.items[i]
		default:
			n = n.get(step)
		}
	}
	return n != nil
}

// merge applies patch to target, which may be nil, and uses up both. The
// entries of a list share its path, and a component has that of the spec.
func merge(target, patch *node, path string) *node {
	if path == "spec.service" {
		path = "spec" // a SizingRequest's
	}
	if field, ofSpec := strings.CutPrefix(path, "spec."); ofSpec && patch.is(listNode) && slices.Contains(byName, field) {
		return mergeByName(target, patch, strings.TrimSuffix(path, ".components"))
	}
	if !patch.is(mapNode) {
		return patch
	}
	if !target.is(mapNode) {
		target = &node{kind: mapNode}
	}
	target.line = patch.line
	if a, b := alternatives(path); a != "" {
		if patch.has(a) {
			target.remove(b)
		}
		if patch.has(b) {
			target.remove(a)
		}
	}
	// Null stays in the tree: decoding reads it as no value.
	index := map[string]int{}
	for i, f := range target.fields {
		index[f.key] = i
	}
	for _, f := range patch.fields {
		i, exists := index[f.key]
		if !exists {
			i, target.fields = len(target.fields), append(target.fields, field{})
		}
		f.value = merge(target.fields[i].value, f.value, fieldPath(path, f.key))
		target.fields[i] = f
	}
	return target
}

// alternatives names two fields at path, of which setting one drops the other.
func alternatives(path string) (string, string) {
	switch path {
	case "spec":
		return "image", "build"
	case "spec.models", "spec.model":
		return "uri", "external"
	case "spec.env":
		return "value", "valueFrom"
	}
	return "", ""
}

// mergeByName keeps the order, as MODEL_DIR and $(VAR) depend on it. New entries go last.
func mergeByName(target, patch *node, path string) *node {
	if !target.is(listNode) {
		target = &node{kind: listNode}
	}
	for _, entry := range patch.items {
		i := target.indexOf(entry.get("name").string())
		switch remove := entry.has(directive); {
		case remove && i >= 0:
			target.items = slices.Delete(target.items, i, i+1)
		case remove:
		case i >= 0:
			target.items[i] = merge(target.items[i], entry, path)
		default:
			target.items = append(target.items, merge(nil, entry, path))
		}
	}
	return target
}
