package registry

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
)

// The distribution specification's grammar. Package name is laxer: it lets ".."
// through, which would lead out of a namespace's prefix.
const componentPattern = `[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*`

var (
	validPath = regexp.MustCompile(`^` + componentPattern + `(/` + componentPattern + `)*$`)
	validTag  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	userInfo  = regexp.MustCompile(`^.*@([^@]*/)`)
)

// address is HOST[:PORT][/PREFIX].
type address struct {
	// text is spelled as it was given, but for the case of the host.
	text     string
	registry name.Registry
	// prefix is empty or ends in a slash.
	prefix string
}

func parseAddress(text string) (address, error) {
	host, path, _ := strings.Cut(strings.TrimSuffix(text, "/"), "/")
	host = strings.ToLower(host)
	registry, err := name.NewRegistry(host, name.StrictValidation)
	if err != nil || path != "" && !validPath.MatchString(path) {
		return address{}, fmt.Errorf("%q is not HOST[:PORT][/PATH], with no scheme and a path in lower case", withoutLogin(text))
	}
	if host != "localhost" && !strings.ContainsAny(host, ".:") {
		return address{}, fmt.Errorf("container runtimes would take %q for a Docker Hub account: give the host's domain or port", host)
	}
	if path == "" {
		return address{host, registry, ""}, nil
	}
	return address{host + "/" + path, registry, path + "/"}, nil
}

// pathOf reports whether repo lies under the address, and its path from there.
func (a address) pathOf(repo name.Repository) (string, bool) {
	path, ok := strings.CutPrefix(repo.RepositoryStr(), a.prefix)
	return path, ok && sameHost(repo.RegistryStr(), a.registry.RegistryStr())
}

func (a address) contains(b address) bool {
	return sameHost(a.registry.RegistryStr(), b.registry.RegistryStr()) && strings.HasPrefix(b.prefix, a.prefix)
}

func sameHost(a, b string) bool { return canonicalHost(a) == canonicalHost(b) }

// canonicalHost folds the spellings of one host, so that none slips past Admit.
func canonicalHost(hostPort string) string {
	host := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(hostPort), ":443"), ":80")
	host = strings.TrimSuffix(strings.Replace(host, ".:", ":", 1), ".")
	if host == "docker.io" || host == "registry-1.docker.io" {
		return name.DefaultRegistry
	}
	return host
}

// checkHosts refuses an entry of a setting that could never match.
func checkHosts(setting string, hosts []string) error {
	for _, host := range hosts {
		if _, err := name.NewRegistry(host, name.StrictValidation); err != nil {
			return fmt.Errorf("%s: %q is not HOST[:PORT], with no scheme or path", setting, strings.TrimSuffix(withoutLogin(host+"/"), "/"))
		}
	}
	return nil
}

func withoutLogin(ref string) string { return userInfo.ReplaceAllString(ref, "***@$1") }

func parseReference(imageRef string) (name.Reference, error) {
	ref, err := name.ParseReference(imageRef)
	valid := err == nil && validPath.MatchString(ref.Context().RepositoryStr())
	if tag, ok := ref.(name.Tag); ok && !validTag.MatchString(tag.TagStr()) {
		valid = false
	}
	if !valid {
		return nil, fault.Permanent(fault.InvalidDocument,
			"%q is not an image reference: write [HOST/]NAME[:TAG][@sha256:HEX], with no scheme and the name in lower case", withoutLogin(imageRef))
	}
	return ref, nil
}

// parseRepository asks for a host, so that a slip pushes nothing to Docker Hub.
func parseRepository(text string) (name.Repository, error) {
	repo, err := name.NewRepository(text, name.StrictValidation)
	if err != nil || !validPath.MatchString(repo.RepositoryStr()) {
		return repo, fault.Permanent(fault.InvalidDocument,
			"%q is not a repository: write HOST[:PORT]/PATH, with no scheme or tag and the path in lower case", withoutLogin(text))
	}
	return repo, nil
}

// versionOf returns the [:TAG][@DIGEST] that a reference ends in.
func versionOf(imageRef string) string {
	last := imageRef[strings.LastIndex(imageRef, "/")+1:]
	if i := strings.IndexAny(last, ":@"); i >= 0 {
		return last[i:]
	}
	return ""
}
