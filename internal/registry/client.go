// Package registry reads and writes OCI registries on behalf of namespaces. It
// decides who may read what and where each credential goes, and classifies
// every failure.
package registry

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/policy"
	"github.com/slipway-ml/slipway/pkg/events"
)

// Client is access to registries. It takes a reference to the platform's at either of
// its addresses, and returns it at the one that nodes pull from. It is safe for concurrent use.
type Client struct {
	direct, pull address
	naming       naming
	// own reaches what lies under the addresses, and foreign all else.
	own, foreign *endpoint

	// guarded is the transport to other registries, and plainHosts are those that need no TLS.
	guarded    http.RoundTripper
	plainHosts []string
	// allowed lists the other registries that may be named at all.
	allowed policy.Registries
	// push is the one foreign repository that may be written.
	push string
	// asUser leaves it to the registries to say what may be read and written.
	asUser bool
}

// New returns the platform's client for the registry in cfg. It reads every
// other registry anonymously, through the guard. It makes no connection.
func New(cfg config.Registry, guard *netguard.Guard) (*Client, error) {
	c := &Client{guarded: guard.Transport(), plainHosts: cfg.PlainHosts}
	var err error
	if c.direct, err = parseAddress(cfg.Address); err != nil {
		return nil, fmt.Errorf("registry.address: %w", err)
	}
	if c.pull, err = parseAddress(cmp.Or(cfg.PullAddress, cfg.Address)); err != nil {
		return nil, fmt.Errorf("registry.pullAddress: %w", err)
	}
	if c.direct.contains(c.pull) != c.pull.contains(c.direct) {
		return nil, errors.New("one of registry.address and registry.pullAddress lies under the other, so a reference could be read in two ways")
	}
	if c.naming, err = parseNaming(cfg.Naming, cfg.Shared); err != nil {
		return nil, fmt.Errorf("registry.naming: %w", err)
	}
	if err := errors.Join(checkHosts("registry.plainHosts", cfg.PlainHosts), checkHosts("registry.tokenHosts", cfg.TokenHosts)); err != nil {
		return nil, err
	}
	if c.own, err = c.platformEndpoint(cfg); err != nil {
		return nil, err
	}
	c.foreign = c.tenantEndpoint(Logins{})
	return c, nil
}

// Only returns a client that refuses each image which is neither the platform's nor under one of the registries.
func (c *Client) Only(allowed policy.Registries) *Client {
	narrowed := *c
	narrowed.allowed = allowed
	return &narrowed
}

func (c *Client) admitForeign(repo name.Repository) error {
	return c.allowed.Admit(repo.RegistryStr(), repo.RepositoryStr())
}

// Repository is where a service's images go.
func (c *Client) Repository(ref events.Ref) string {
	return c.pull.text + "/" + c.naming.path(ref.Namespace, ref.Name)
}

// WeightsRepository is where a namespace's weights go as images.
func (c *Client) WeightsRepository(namespace string) string {
	return c.pull.text + "/" + c.naming.path(namespace, weightsName)
}

// CacheRepository is where a namespace's layer cache goes.
func (c *Client) CacheRepository(namespace string) string {
	return c.pull.text + "/" + c.naming.path(namespace, cacheName)
}

// SystemRepository is where one of the platform's own images goes.
func (c *Client) SystemRepository(image string) string {
	return c.pull.text + "/" + c.naming.systemPath(image)
}

// Direct returns a reference or a repository at the address that processes and Jobs use.
func (c *Client) Direct(imageRef string) string { return c.at(c.direct, imageRef) }

// ForNodes returns a reference or a repository at the address that nodes pull from.
func (c *Client) ForNodes(imageRef string) string { return c.at(c.pull, imageRef) }

func (c *Client) at(a address, imageRef string) string {
	if path, own := c.ownPath(imageRef); own {
		return a.text + "/" + path + versionOf(imageRef)
	}
	return imageRef
}

// Owns reports whether a reference or a repository lies under one of the platform's addresses.
func (c *Client) Owns(imageRef string) bool {
	_, own := c.ownPath(imageRef)
	return own
}

func (c *Client) ownPath(imageRef string) (string, bool) {
	ref, err := parseReference(imageRef)
	if err != nil {
		return "", false
	}
	_, path, own := c.find(ref.Context())
	return path, own
}

// find returns the way to a repository, and its path under the platform's addresses if it lies there.
func (c *Client) find(repo name.Repository) (_ repository, path string, own bool) {
	for _, a := range []address{c.direct, c.pull} {
		if path, ok := a.pathOf(repo); ok {
			return c.ownRepository(path), path, true
		}
	}
	return repository{endpoint: c.foreign, name: repo}, "", false
}

func (c *Client) ownRepository(path string) repository {
	return repository{endpoint: c.own, name: c.direct.registry.Repo(c.direct.prefix + path), pulledAs: c.pull.text + "/" + path}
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
	repo, path, own := c.find(ref.Context())
	if !own {
		return repo, ref.Identifier(), c.admitForeign(ref.Context())
	}
	if !c.asUser && !c.naming.readable(namespace, path) {
		return repository{}, "", fault.Permanent(fault.Forbidden,
			"namespace %s may not read the image %s: put it at %s/%s, or have the operator list its prefix in registry.shared",
			namespace, imageRef, c.pull.text, c.naming.path(namespace, "NAME"))
	}
	return repo, ref.Identifier(), nil
}

// AdmitPush reports, without the network, whether a namespace may have images pushed to a repository.
func (c *Client) AdmitPush(namespace, repositoryName string) error {
	parsed, err := parseRepository(repositoryName)
	if err != nil {
		return err
	}
	_, path, own := c.find(parsed)
	if !own {
		return c.admitForeign(parsed)
	}
	if !c.asUser && !c.naming.owns(namespace, path) {
		return fault.Permanent(fault.Forbidden, "namespace %s may not push to %s: in the platform's registry, use %s/%s",
			namespace, repositoryName, c.pull.text, c.naming.path(namespace, "NAME"))
	}
	return nil
}

// writable returns a repository that this client may write. The caller has admitted the namespace to it.
func (c *Client) writable(repositoryName string) (repository, error) {
	parsed, err := parseRepository(repositoryName)
	if err == nil {
		if repo, _, own := c.find(parsed); own || c.asUser || isRepository(parsed, c.push) {
			return repo, nil
		}
	}
	return repository{}, fault.Permanent(fault.Forbidden,
		"%q is neither a repository under registry.address nor the request's build.push", withoutLogin(repositoryName))
}

func isRepository(repo fmt.Stringer, text string) bool {
	other, err := parseRepository(text)
	return err == nil && other.String() == repo.String()
}
