// Package dockerconfig finds a repository's login in Docker config files.
package dockerconfig

import (
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// ErrMalformed has no cause, since that may quote a password.
var ErrMalformed = errors.New("the Docker config is malformed")

// Find returns the entry that names the most of a repository, or of equals the
// earliest config's. The zero value means none. It runs no credential helper, so
// the configs may be a tenant's.
func Find(repository authn.Resource, configs ...[]byte) (authn.AuthConfig, error) {
	host := canonical(repository.RegistryStr())
	wanted := strings.TrimPrefix(repository.String(), repository.RegistryStr()) + "/"
	var best authn.AuthConfig
	var bestRank int
	for _, config := range configs {
		entries, err := parse(config)
		if err != nil {
			return authn.AuthConfig{}, err
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			rank := scopeOf(key).rank(host, wanted)
			if rank <= bestRank {
				continue
			}
			var login authn.AuthConfig
			if json.Unmarshal(entries[key], &login) != nil {
				return authn.AuthConfig{}, ErrMalformed
			}
			// Docker leaves an empty entry where a helper has the login.
			if login != (authn.AuthConfig{}) {
				best, bestRank = login, rank
			}
		}
	}
	return best, nil
}

// Valid reports whether config has the form of a Docker config.
func Valid(config []byte) bool {
	_, err := parse(config)
	return err == nil
}

// parse leaves the entries unread, so that a bad one spoils no other registry's.
func parse(config []byte) (map[string]json.RawMessage, error) {
	var parsed struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if len(config) > 0 && json.Unmarshal(config, &parsed) != nil {
		return nil, ErrMalformed
	}
	return parsed.Auths, nil
}

// scope is what a login was given for. The prefix starts and ends with a slash.
type scope struct{ host, prefix string }

// scopeOf reads a key such as ghcr.io/team, *.example.com or https://index.docker.io/v1/.
func scopeOf(key string) scope {
	host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
	if prefix = strings.Trim(prefix, "/"); prefix == "" || prefix == "v1" || prefix == "v2" {
		return scope{canonical(host), "/"}
	}
	return scope{canonical(host), "/" + prefix + "/"}
}

// rank is higher the closer the scope fits, and 0 if it does not.
func (s scope) rank(host, repositoryPath string) int {
	switch {
	case !strings.HasPrefix(repositoryPath, s.prefix):
		return 0
	case s.host == host:
		return 2 * len(s.prefix)
	}
	// As for the kubelet, a star stands for part of one label, and never for the port.
	labels := strings.NewReplacer(".", "/", ":", "/:/")
	if ok, _ := path.Match(labels.Replace(s.host), labels.Replace(host)); ok && strings.Contains(s.host, "*") {
		return 2*len(s.prefix) - 1
	}
	return 0
}

func canonical(host string) string {
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}
