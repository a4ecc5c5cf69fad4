package bento

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/source/hub"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// publicHub is left out of URIs, so that a mirror in HF_ENDPOINT serves them.
const publicHub = "https://huggingface.co"

var (
	hubID     = regexp.MustCompile(`^(\w[\w.-]*/)?\w[\w.-]*$`)
	hubCommit = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// hubModel is the metadata of a Hugging Face model.
type hubModel struct {
	ID       string `yaml:"model_id"`
	Revision string `yaml:"revision"`
	Endpoint string `yaml:"endpoint"`
	Include  globs  `yaml:"include"`
	Exclude  globs  `yaml:"exclude"`
	alias    string
}

// globs are patterns as the Hub's client takes them: a list, or one.
type globs []string

func (g *globs) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*g = globs{node.Value}
		return nil
	}
	return node.Decode((*[]string)(g))
}

func (m model) hub() (hubModel, error) {
	h := hubModel{alias: m.Alias}
	if err := m.Metadata.Decode(&h); err != nil {
		return h, malformed("%s", yamlProblem(err))
	}
	h.ID, h.Revision, h.Endpoint = strings.ToLower(h.ID), strings.ToLower(h.Revision), strings.TrimRight(h.Endpoint, "/")
	switch {
	case !hubID.MatchString(h.ID) || !hubCommit.MatchString(h.Revision):
		return h, malformed("the metadata of the model %.140q lacks a model_id, or a commit as its revision", m.Tag)
	case strings.ContainsAny(h.Endpoint, "@?#"):
		return h, malformed("the endpoint of the model %s has a login or a query, which belong in a Secret", h.ID)
	}
	return h, nil
}

// hubParts returns the models that must come from a Hub.
func hubParts(listed []hubModel, held []string) []part {
	var models []hubModel
	commits := map[string]int{}
	for _, h := range listed {
		if i := slices.IndexFunc(models, func(o hubModel) bool { return o.ID == h.ID && o.Revision == h.Revision }); i >= 0 {
			models[i].widen(h)
		} else {
			models = append(models, h)
			commits[h.ID]++
		}
	}
	var parts []part
	for _, h := range models {
		p := part{dir: path.Join(hubDir, hub.CacheEntry(h.ID)), title: h.ID, alias: h.alias}
		if slices.Contains(held, p.dir) {
			parts = append(parts, p)
			continue
		}
		p.Model = spec.Model{URI: "hf://" + h.ID + "@" + h.Revision, Include: h.Include.translate(), Exclude: h.Exclude.translate(), Layout: spec.LayoutHubCacheEntry}
		if h.Endpoint != "" && h.Endpoint != publicHub {
			p.URI += "@" + h.Endpoint
		}
		// Commits of one repository share its entry. BentoML asks for each by its hash, and so needs no refs.
		if commits[h.ID] > 1 {
			p.dir, p.Layout = path.Join(p.dir, "snapshots", h.Revision), ""
		}
		parts = append(parts, p)
	}
	return parts
}

// widen makes h keep all that other keeps, since both read one directory.
func (h *hubModel) widen(other hubModel) {
	if len(other.Include) == 0 {
		h.Include = nil
	}
	for _, glob := range other.Include {
		if len(h.Include) > 0 && !slices.Contains(h.Include, glob) {
			h.Include = append(h.Include, glob)
		}
	}
	h.Exclude = slices.DeleteFunc(h.Exclude, func(glob string) bool { return !slices.Contains(other.Exclude, glob) })
}

// fnmatchToken matches stars, a set, or any one character.
var fnmatchToken = regexp.MustCompile(`(?s)\*+|\[!\]?[^\]]+\]|\[!\]\]|\[[^!][^\]]*\]|.`)

// translate turns Python's fnmatch, which reads the whole path and whose * crosses directories, into a model's patterns.
func (g globs) translate() []string {
	var patterns []string
	for _, glob := range g {
		if strings.HasSuffix(glob, "/") {
			glob += "*"
		}
		tokens := fnmatchToken.FindAllString(glob, -1)
		pattern := "/"
		for i, token := range tokens {
			switch {
			case token[0] == '*' && i == 0:
				pattern = "**/*"
			case token[0] == '*' && i == len(tokens)-1: // What matches a directory matches all under it.
				pattern += "*"
			case token[0] == '*':
				pattern += "{*,*/**/*}"
			case token[0] == '[' && len(token) > 1:
				pattern += "[" + strings.NewReplacer(`\`, `\\`, "]", `\]`, "^", `\^`).Replace(token[1:len(token)-1]) + "]"
			case strings.Contains(`\[]{}`, token):
				pattern += `\` + token
			default:
				pattern += token
			}
		}
		if glob != "" {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
