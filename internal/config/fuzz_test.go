package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// Settings hold passwords, so a mistake is named by its place and never by its value.
func FuzzLoad(f *testing.F) {
	const secret = "hunter2"
	f.Add("registry:\n  password: ", "\nlimits: {models: 3}\n")
	f.Add("nats: {url: 'nats://u:", "@host'}\n---\nretryFor: 1h\n")
	f.Add("workers: ", "")
	f.Add("registry: {password: *", "}")
	f.Add("a: &a {<<: *a}\nregistry: {<<: *a, password: [", "]}")
	f.Add("webhooks: [{name: a, url: 'https://host/", "'}]")
	file := filepath.Join(f.TempDir(), "slipway.yaml")
	f.Fuzz(func(t *testing.T, before, after string) {
		text := before + secret + after
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Load(file, Default())
		if err == nil {
			return
		}
		if !strings.HasPrefix(err.Error(), file) {
			t.Errorf("%q names no file", err)
		}
		// Where the secret is a key, or a part of one, it has to be named.
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) == nil && (inKey(&document, secret) || strings.Contains(text, "---")) {
			return
		}
		if strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives: %v", text, err)
		}
	})
}

func inKey(n *yaml.Node, text string) bool {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && (child.Kind != yaml.ScalarNode || strings.Contains(child.Value, text)) || inKey(child, text) {
			return true
		}
	}
	return false
}
