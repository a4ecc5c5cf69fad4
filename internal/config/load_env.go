package config

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const variablePrefix = "SLIPWAY_"

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

func variableOf(key string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(wordBreak.ReplaceAllString(key, "${1}_$2"), ".", "_"))
}

func fromEnvironment(cfg reflect.Value) (mistakes []string) {
	settings := settingsOf(cfg)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if text := os.Getenv(variableOf(key)); text != "" {
			for _, m := range assign(nodeOf(text, settings[key].Type()), settings[key], key) {
				mistakes = append(mistakes, variableOf(key)+": "+m.text)
			}
		}
	}
	return mistakes
}

// nodeOf reads a variable: text as it is, a list as [a, b] or as a,b and all else as YAML.
func nodeOf(text string, t reflect.Type) *yaml.Node {
	var document yaml.Node
	isYAML := t.Kind() != reflect.String && yaml.Unmarshal([]byte(text), &document) == nil && len(document.Content) > 0
	switch {
	case isYAML && (t.Kind() != reflect.Slice || document.Content[0].Kind == yaml.SequenceNode):
		return document.Content[0]
	case t.Kind() != reflect.Slice:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: tagText, Value: text}
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			list.Content = append(list.Content, nodeOf(item, t.Elem()))
		}
	}
	return list
}

// commandVariables are those of the command line, which may be set wherever a server starts.
var commandVariables = []string{FileVariable, "SLIPWAY_SERVER", "SLIPWAY_TOKEN", "SLIPWAY_TOKEN_FILE", "SLIPWAY_CA_FILE", "SLIPWAY_DIR", "SLIPWAY_CA"}

var linkSuffix = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_[A-Z]+(_[A-Z]+)?)?)$`)

// isServiceLink knows the variables that Kubernetes gives a pod for a Service such as slipway-nats.
func isServiceLink(name string) bool {
	return linkSuffix.MatchString(name) && os.Getenv(linkSuffix.ReplaceAllString(name, "_SERVICE_HOST")) != ""
}

// misspeltVariables reports those that are close to a known one, or start like a section's. Any other, such as a script's SLIPWAY_VERSION, is left alone.
func misspeltVariables() (mistakes []string) {
	var settings, sections []string
	for _, key := range allKeys() {
		settings = append(settings, variableOf(key))
		if section, _, nested := strings.Cut(key, "."); nested {
			sections = append(sections, variableOf(section)+"_")
		}
	}
	known := slices.Concat(settings, commandVariables)
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, variablePrefix) || value == "" || slices.Contains(known, name) || isServiceLink(name) {
			continue
		}
		best, distance := nearest(name, known)
		// Two edits would make a short name of any other.
		misspelt := distance <= min(slips, len(strings.TrimPrefix(best, variablePrefix))/3)
		if misspelt || slices.ContainsFunc(sections, func(section string) bool { return strings.HasPrefix(name+"_", section) }) {
			mistakes = append(mistakes, fmt.Sprintf("%s: unknown variable; the nearest known one is %s", name, best))
		}
	}
	return mistakes
}
