package policy_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/policy"
)

func judge(t *testing.T, setting, asked string, err error, allowed bool) {
	t.Helper()
	if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), setting) {
		t.Errorf("%s: allowed is to be %t, and %s gives %v", asked, allowed, setting, err)
	}
}

func TestSourceHosts(t *testing.T) {
	hosts := policy.SourceHosts{"Models.test", "*.cdn.test", "minio.test:9000", "secure.test:443", "[::1]", "bücher.test"}
	for text, allowed := range map[string]bool{
		"https://models.test": true, "http://MODELS.test.:8080/x": true, "https://a.b.cdn.test": true, "http://minio.test:9000": true,
		"https://secure.test": true, "http://[0::1]:80": true, "https://xn--bcher-kva.test": true,
		"https://cdn.test": false, "https://notcdn.test": false, "https://models.test.other.test": false, "https://a.models.test": false,
		"http://minio.test": false, "http://secure.test": false, "https://models.test@other.test": false, "http://[::2%25.cdn.test]": false, "hdfs:///x": false,
	} {
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		judge(t, "policy.sourceHosts", text, hosts.Admit(u), allowed)
		judge(t, "", text, policy.SourceHosts{}.Admit(u), true)
	}
}

func TestRegistries(t *testing.T) {
	registries := policy.Registries{"ghcr.test/acme/", "docker.io/library", "*.pkg.test", "own.test:5000/team/app"}
	for image, allowed := range map[string]bool{
		"ghcr.test/acme/a/b": true, "GHCR.test:443/acme/a": true, "index.docker.io/library/nginx": true, "eu.pkg.test/x": true, "own.test:5000/team/app": true,
		"ghcr.test/acme-too/a": false, "index.docker.io/someone/nginx": false, "pkg.test/x": false, "own.test/team/app": false, "own.test:5000/team/apps": false,
	} {
		registry, path, _ := strings.Cut(image, "/")
		judge(t, "policy.registries", image, registries.Admit(registry, path), allowed)
	}
}

func TestHostPaths(t *testing.T) {
	paths := policy.HostPaths{"/cache/", "/models/*"}
	for dir, allowed := range map[string]bool{
		"/cache": true, "/cache/": true, "/models": true, "/models/a/b": true,
		"/cache/a": false, "/models2": false, "/models/a/../b": false, "/models/../etc": false, "models/a": false, "/": false, "": false,
	} {
		if paths.Allows(dir) != allowed {
			t.Errorf("%q: allowed is to be %t", dir, allowed)
		}
	}
}

func TestAnEntryThatCouldNeverMatchIsRefused(t *testing.T) {
	for entry, valid := range map[string]bool{"a.test:1": true, "*.a.test": true, "[::1]": true, "https://a.test": false, "a.test/x": false, "*": false, "a.*.test": false, "": false} {
		judge(t, "policy.sourceHosts", entry, policy.SourceHosts{entry}.Validate(), valid)
	}
	for entry, valid := range map[string]bool{"localhost/a/": true, "a.test/b/c": true, "nginx": false, "https://a.test": false, "a.test/b:1": false, "a.test/*": false} {
		judge(t, "policy.registries", entry, policy.Registries{entry}.Validate(), valid)
	}
	for entry, valid := range map[string]bool{"/a": true, "/a/*": true, "a": false, "/a*": false, "/a/../b": false} {
		judge(t, "policy.hostPaths", entry, policy.HostPaths{entry}.Validate(), valid)
	}
}
