package registry

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The underscores keep these apart from every namespace and service name.
const (
	artifactsName = "slipway_artifacts"
	weightsName   = "slipway_weights"
	cacheName     = "slipway_cache"
	systemName    = "slipway_system"
)

const (
	defaultNaming = "{namespace}/{name}"
	// marks are what a path may hold and a namespace may not.
	marks = "/._"
)

var (
	namingForm = regexp.MustCompile(`^([^{}]*)\{namespace\}([^{}]*)\{name\}$`)
	label      = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	notInLabel = regexp.MustCompile(`[^a-z0-9-]`)
)

// naming lays repositories out as lead, namespace, separator, name. The separator
// holds a mark, so the first mark after the lead shows where the namespace ends:
// no path can be read as that of two namespaces.
type naming struct {
	lead, separator string
	// shared lists the prefixes that every namespace may read.
	shared []string
}

func parseNaming(template string, shared []string) (naming, error) {
	template = cmp.Or(template, defaultNaming)
	parts := namingForm.FindStringSubmatch(template)
	if parts == nil {
		return naming{}, fmt.Errorf("%q must hold {namespace} and then end in {name}, as %s and {namespace}.{name} do", template, defaultNaming)
	}
	n := naming{lead: parts[1], separator: parts[2]}
	if !strings.ContainsAny(n.separator, marks) {
		return naming{}, errors.New("two namespaces could get one repository, as a-b with c and a with b-c would: " +
			"put a slash, a dot or an underscore between {namespace} and {name}")
	}
	if example := n.path("team", "iris"); !validPath.MatchString(example) {
		return naming{}, fmt.Errorf("it gives paths such as %q, which no registry takes", example)
	}
	for _, prefix := range shared {
		if prefix = strings.TrimPrefix(prefix, "/"); strings.TrimRight(prefix, marks) == prefix {
			prefix += "/"
		}
		n.shared = append(n.shared, prefix)
	}
	return n, nil
}

// path makes of a namespace that could lead into another's an invalid name, which every request refuses.
func (n naming) path(namespace, name string) string {
	return n.lead + notInLabel.ReplaceAllString(namespace, "%") + n.separator + name
}

func (n naming) systemPath(name string) string { return n.lead + systemName + n.separator + name }

// owner returns the namespace that a path belongs to, or systemName, or "".
func (n naming) owner(path string) string {
	if strings.HasPrefix(path, n.systemPath("")) {
		return systemName
	}
	rest, ok := strings.CutPrefix(path, n.lead)
	end := strings.IndexAny(rest, marks) - strings.IndexAny(n.separator, marks)
	if !ok || end <= 0 || !label.MatchString(rest[:end]) || !strings.HasPrefix(rest[end:], n.separator) {
		return ""
	}
	return rest[:end]
}

func (n naming) owns(namespace, path string) bool {
	return label.MatchString(namespace) && n.owner(path) == namespace
}

func (n naming) readable(namespace, path string) bool {
	return n.owns(namespace, path) || n.owner(path) == "" && !strings.Contains(path, "/") ||
		slices.ContainsFunc(n.shared, func(prefix string) bool { return strings.HasPrefix(path+"/", prefix) })
}
