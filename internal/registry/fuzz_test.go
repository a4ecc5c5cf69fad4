package registry

import (
	"path"
	"strings"
	"testing"
)

// A reference that is taken has a clean path, and under any naming that path belongs to one namespace.
func FuzzReference(f *testing.F) {
	for _, seed := range []string{
		"alpine", "Registry.example.com.:443/team-a/iris:1", "localhost:5000/team-a/../team-b/iris", "team.iris:v1@sha256:" + strings.Repeat("a", 64), "docker.io/a_b/c",
	} {
		f.Add(seed, "{namespace}/{name}")
		f.Add(seed, "ml/{namespace}-x.{name}")
	}
	const secret = "hunter2"
	f.Fuzz(func(t *testing.T, text, template string) {
		if _, err := parseReference("user:" + secret + "@" + text + "/app"); !strings.Contains(text, secret) && (err == nil || strings.Contains(err.Error(), secret)) {
			t.Errorf("with a password, %q gives: %v", text, err)
		}
		ref, err := parseReference(text)
		if err != nil {
			return
		}
		repository := ref.Context().RepositoryStr()
		if path.Clean("/"+repository) != "/"+repository || strings.ContainsAny(repository, "%?#\\") {
			t.Errorf("%q has the path %q", text, repository)
		}
		name, err := ParseImageName(text)
		if err != nil || !strings.HasSuffix(name.Repository, "/"+repository) || name.Digest != "" && name.Digest != ref.Identifier() {
			t.Errorf("%q is named %+v (%v)", text, name, err)
		}
		n, err := parseNaming(template, nil)
		if err != nil {
			return
		}
		for _, namespace := range []string{"a", "a-x", "team-a"} {
			if own := n.path(namespace, repository); n.owner(own) != namespace || n.readable("other", own) {
				t.Errorf("under %q, %s of %s belongs to %q", template, own, namespace, n.owner(own))
			}
		}
	})
}
