package policy

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Registries lists HOST[:PORT][/PREFIX] patterns. An empty list allows all.
type Registries []string

var repositoryPrefix = regexp.MustCompile(`^([a-z0-9][a-z0-9._-]*(/|$))*$`)

// Validate refuses an entry that could never match.
func (r Registries) Validate() error {
	for i, pattern := range r {
		host, prefix, _ := strings.Cut(pattern, "/")
		// Any other first word is an account on Docker Hub.
		isHost := host == "localhost" || strings.ContainsAny(host, ".:")
		if !isHost || !isHostPattern(host) || !repositoryPrefix.MatchString(prefix) {
			return fmt.Errorf("policy.registries: entry %d is not HOST[:PORT][/PREFIX], such as ghcr.io/acme, *.pkg.dev or docker.io/library", i+1)
		}
	}
	return nil
}

// Admit refuses the repository at a path of a registry, unless it is or lies under a listed one.
func (r Registries) Admit(registry, path string) error {
	if len(r) == 0 {
		return nil
	}
	at := &url.URL{Scheme: "https", Host: foldDockerHub(registry)}
	for _, pattern := range r {
		host, prefix, _ := strings.Cut(strings.TrimSuffix(pattern, "/")+"/", "/")
		if matches(foldDockerHub(host), at) && strings.HasPrefix(path+"/", prefix) {
			return nil
		}
	}
	return fault.Permanent(fault.Forbidden, "%s/%s is not under policy.registries; use one of %s, or have the operator add it", at.Host, path, strings.Join(r, ", "))
}

func foldDockerHub(host string) string {
	if name := canonical(host); name == "index.docker.io" || name == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
