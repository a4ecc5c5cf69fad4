// Package registry reads and writes OCI registries on behalf of namespaces. It
// decides who may read what and where the platform's credentials go, and
// classifies every failure.
package registry

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/pkg/events"
)

// The underscores keep these apart from every namespace and service name.
const (
	artifactsName = "slipway_artifacts"
	systemName    = "slipway_system"
)

// The distribution specification's grammar. Package name is laxer: it lets ".."
// through, which would lead out of a namespace's prefix.
const componentPattern = `[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*`

var (
	validPath = regexp.MustCompile(`^` + componentPattern + `(/` + componentPattern + `)*$`)
	validTag  = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	userInfo  = regexp.MustCompile(`^.*@([^@]*/)`)
)

// Client is the platform's access to registries. It is safe for concurrent use.
type Client struct {
	address  string
	registry name.Registry
	// prefix is empty or ends in a slash.
	prefix string
	shared []string
	plain  bool

	own, foreign *endpoint
}

// New returns a client for the registry in cfg. Every other registry is read
// anonymously, through the guard.
func New(cfg config.Registry, guard *netguard.Guard) (*Client, error) {
	address := strings.TrimSuffix(cfg.Address, "/")
	registry, prefix, err := parseAddress(address)
	if err != nil {
		return nil, fmt.Errorf("registry.address: %w", err)
	}
	if prefix != "" {
		prefix += "/"
	}
	var keychain authn.Keychain = authn.DefaultKeychain
	if cfg.Username != "" || cfg.Password != "" {
		keychain = fixedLogin{Username: cfg.Username, Password: cfg.Password}
	}
	return &Client{
		address: address, registry: registry, prefix: prefix, shared: cfg.Shared, plain: cfg.PlainHTTP,
		own: &endpoint{
			transport: fixScheme(directTransport(), registry, cfg.PlainHTTP),
			keychain:  keychain,
			outage:    fault.RegistryUnavailable,
			loginHint: "check registry.username and registry.password, or the Docker config's entry for it",
			plainHint: "if it has no TLS, set registry.plainHTTP",
		},
		foreign: &endpoint{
			transport: fixScheme(guard.Transport(), registry, cfg.PlainHTTP),
			keychain:  fixedLogin{},
			outage:    fault.SourceUnavailable,
			loginHint: "it is read without credentials, so check the name, or copy a private image under " + address,
			plainHint: "use a registry with TLS",
		},
	}, nil
}

func parseAddress(address string) (registry name.Registry, path string, err error) {
	host, path, _ := strings.Cut(address, "/")
	registry, err = name.NewRegistry(strings.ToLower(host), name.StrictValidation)
	if err != nil || path != "" && !validPath.MatchString(path) {
		return registry, "", fmt.Errorf("%q is not HOST[:PORT][/PATH], with no scheme and a path in lower case", withoutLogin(address))
	}
	if host != "localhost" && !strings.ContainsAny(host, ".:") {
		return registry, "", fmt.Errorf("container runtimes would take %q for a Docker Hub account: give the host's domain or port", host)
	}
	return registry, path, nil
}

func withoutLogin(ref string) string { return userInfo.ReplaceAllString(ref, "***@$1") }

// Repository is where a service's images go.
func (c *Client) Repository(ref events.Ref) string {
	return c.address + "/" + ref.Namespace + "/" + ref.Name
}

// SystemRepository is where one of the platform's own images goes.
func (c *Client) SystemRepository(image string) string {
	return c.address + "/" + systemName + "/" + image
}

// Admit reports, without the network, whether a namespace may name an image.
func (c *Client) Admit(namespace, imageRef string) error {
	_, _, err := c.locate(namespace, imageRef)
	return err
}

// locate admits a reference, and returns its repository and its tag or digest.
func (c *Client) locate(namespace, imageRef string) (repository, string, error) {
	ref, err := parseReference(imageRef)
	if err != nil {
		return repository{}, "", err
	}
	repo, path, ok := c.ownRepository(ref.Context())
	if !ok {
		return repository{c.foreign, ref.Context()}, ref.Identifier(), nil
	}
	if !c.readable(namespace, path) {
		return repository{}, "", fault.Permanent(fault.Forbidden,
			"namespace %s may not read the image %s: put it under %s/%s/, or have the operator list its prefix in registry.shared",
			namespace, imageRef, c.address, namespace)
	}
	return repo, ref.Identifier(), nil
}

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

// ownRepository reports whether repo lies under the platform's address, and its path from there.
func (c *Client) ownRepository(repo name.Repository) (_ repository, path string, ok bool) {
	path, ok = strings.CutPrefix(repo.RepositoryStr(), c.prefix)
	if !ok || canonicalHost(repo.RegistryStr()) != canonicalHost(c.registry.RegistryStr()) {
		return repository{}, "", false
	}
	return repository{c.own, c.registry.Repo(repo.RepositoryStr())}, path, true
}

// canonicalHost folds the spellings of one host, so that none slips past Admit.
func canonicalHost(hostPort string) string {
	host := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(hostPort), ":443"), ":80")
	return strings.TrimSuffix(strings.Replace(host, ".:", ":", 1), ".")
}

func (c *Client) readable(namespace, path string) bool {
	first, _, nested := strings.Cut(path, "/")
	if !nested || first == namespace {
		return true
	}
	for _, shared := range c.shared {
		if strings.HasPrefix(path+"/", strings.Trim(shared, "/")+"/") {
			return true
		}
	}
	return false
}

// fixedLogin is a keychain with one answer. Its zero value is anonymous.
type fixedLogin authn.AuthConfig

func (l fixedLogin) Resolve(authn.Resource) (authn.Authenticator, error) {
	if l == (fixedLogin{}) {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(authn.AuthConfig(l)), nil
}
