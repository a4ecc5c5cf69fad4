package spec

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a value as it was written, with aliases and merge keys resolved. A
// scalar stays text until the field that it is for gives it a type.
type node struct {
	kind   nodeKind
	line   int
	text   string
	quoted bool
	items  []*node
	fields []field
}

type field struct {
	key   string
	line  int
	value *node
}

// is, get and string take a nil node, so that lookups chain.
func (n *node) is(kind nodeKind) bool { return n != nil && n.kind == kind }

func (n *node) get(key string) *node {
	if n != nil {
		for _, f := range n.fields {
			if f.key == key {
				return f.value
			}
		}
	}
	return nil
}

func (n *node) string() string {
	if !n.is(scalarNode) {
		return ""
	}
	return n.text
}

// has reports whether the key is there and not null.
func (n *node) has(key string) bool {
	value := n.get(key)
	return value != nil && value.kind != nullNode
}

func (n *node) removeFunc(drop func(key string) bool) {
	if n != nil {
		n.fields = slices.DeleteFunc(n.fields, func(f field) bool { return drop(f.key) })
	}
}

func (n *node) remove(keys ...string) {
	n.removeFunc(func(key string) bool { return slices.Contains(keys, key) })
}

// indexOf finds a list's entry by its name field.
func (n *node) indexOf(name string) int {
	return slices.IndexFunc(n.items, func(entry *node) bool { return entry.get("name").string() == name })
}

func (n *node) clone() *node {
	c := *n
	c.items, c.fields = slices.Clone(n.items), slices.Clone(n.fields)
	for i, item := range c.items {
		c.items[i] = item.clone()
	}
	for i, f := range c.fields {
		c.fields[i].value = f.value.clone()
	}
	return &c
}

func (n *node) forgetLines() {
	n.line = 0
	for _, item := range n.items {
		item.forgetLines()
	}
	for i, f := range n.fields {
		n.fields[i].line = 0
		f.value.forgetLines()
	}
}

const (
	tagNull   = "!!null"
	tagString = "!!str"
	tagFloat  = "!!float"
	tagBool   = "!!bool"
	tagList   = "!!seq"
	tagMap    = "!!map"
	tagMerge  = "!!merge"

	maxDepth = 100
	// maxAliasBytes bounds what aliases may add to one input, whatever the document limit.
	maxAliasBytes = 4 << 20
	// nodeBytes is what a value counts for besides its text, so that empty ones are bounded too.
	nodeBytes = 16
)

// expander turns the parser's nodes into ours.
type expander struct {
	errs       *Error
	aliasDepth int
	aliasBytes int
	stopped    bool
}

func (x *expander) expand(y *yaml.Node, path string, depth int) *node {
	n := &node{line: y.Line}
	if !x.admit(y, depth) {
		return n
	}
	if y.Kind == yaml.AliasNode {
		x.aliasDepth++
		defer func() { x.aliasDepth-- }()
		return x.expand(y.Alias, path, depth+1)
	}
	switch y.ShortTag() {
	case tagNull, tagString, tagFloat, tagBool, tagList, tagMap, tagMerge, "!!int", "!!timestamp":
	default:
		x.errs.add(path, y.Line, "the YAML tag %s is not supported; text that starts with ! needs quotes", clip(y.ShortTag()))
	}
	switch {
	case y.Kind == yaml.MappingNode:
		n.kind, n.fields = mapNode, x.fields(y, path, depth)
	case y.Kind == yaml.SequenceNode:
		n.kind = listNode
		for i, item := range y.Content {
			n.items = append(n.items, x.expand(item, itemPath(path, i), depth+1))
		}
	case y.ShortTag() != tagNull:
		n.kind, n.text = scalarNode, y.Value
		n.quoted = y.Style != 0 && y.ShortTag() == tagString
	}
	return n
}

// admit stops the expansion of alias bombs and of an anchor that holds itself.
func (x *expander) admit(y *yaml.Node, depth int) bool {
	if x.stopped {
		return false
	}
	if x.aliasDepth > 0 {
		x.aliasBytes += nodeBytes + len(y.Value)
	}
	switch {
	case depth > maxDepth:
		x.errs.add("", y.Line, "values nest more than %d deep, or an anchor holds itself", maxDepth)
	case x.aliasBytes > maxAliasBytes:
		x.errs.tooLarge = true
		x.errs.add("", y.Line, "aliases expand to more than the limit of %d MiB", maxAliasBytes>>20)
	default:
		return true
	}
	x.stopped = true
	return false
}

func (x *expander) fields(y *yaml.Node, path string, depth int) []field {
	var own, merged []field
	seen := map[string]int{}
	for i := 0; i+1 < len(y.Content) && !x.stopped; i += 2 {
		line := y.Content[i].Line
		key := x.expand(y.Content[i], path, depth+1)
		first, duplicate := seen[key.text]
		switch {
		case x.stopped:
		case key.kind != scalarNode:
			x.errs.add(path, line, "a key must be text; a value that starts with { needs quotes")
		case duplicate:
			x.errs.add(fieldPath(path, key.text), line, "duplicate key, first given on line %d", first)
		case y.Content[i].ShortTag() == tagMerge:
			seen[key.text] = line
			merged = x.merged(y.Content[i+1], path, depth)
		default:
			seen[key.text] = line
			own = append(own, field{key.text, line, x.expand(y.Content[i+1], fieldPath(path, key.text), depth+1)})
		}
	}
	// A mapping's own keys win, then those of the earlier merge sources.
	for _, f := range merged {
		if _, taken := seen[f.key]; !taken {
			seen[f.key] = f.line
			own = append(own, f)
		}
	}
	return own
}

func (x *expander) merged(y *yaml.Node, path string, depth int) []field {
	value := x.expand(y, path, depth+1)
	sources := []*node{value}
	if value.kind == listNode {
		sources = value.items
	}
	var fields []field
	for _, source := range sources {
		if source.kind != mapNode && !x.stopped {
			x.errs.add(path, y.Line, "<< takes a mapping or a list of mappings")
		}
		fields = append(fields, source.fields...)
	}
	return fields
}
