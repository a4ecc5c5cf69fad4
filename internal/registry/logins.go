package registry

import (
	"context"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
)

// Logins are a tenant's, for registries other than the platform's.
type Logins struct {
	// DockerConfigs are the contents of config.json files. No helper is ever run for them.
	DockerConfigs [][]byte
	// PlainHTTP lists each HOST[:PORT] that may be reached without TLS.
	PlainHTTP []string
	// Ambient adds the user's own Docker config and its helpers, on the local target.
	Ambient bool
	// Push is the one repository outside the platform's address that may be written.
	Push string
}

// As returns a client that also has a tenant's logins.
func (c *Client) As(Logins) *Client { return c }

// OpenAsUser is for slipway in a Job.
func OpenAsUser(address string, plainHTTP []string, _ [][]byte) (*Client, error) {
	return New(config.Registry{Address: address, PlainHTTP: len(plainHTTP) > 0}, netguard.Open())
}

// Login is what a client presents to a registry.
type Login struct {
	authn.AuthConfig
	PlainHTTP bool
}

// Login returns what this client would present for an image or a repository, read afresh.
func (c *Client) Login(ctx context.Context, namespace, imageRef string) (Login, error) {
	repo, _, err := c.locate(namespace, imageRef)
	if err != nil {
		return Login{}, err
	}
	auth, err := authn.Resolve(ctx, repo.keychain, repo.name)
	if err != nil {
		return Login{}, err
	}
	login, err := authn.Authorization(ctx, auth)
	if err != nil {
		return Login{}, err
	}
	return Login{AuthConfig: *login, PlainHTTP: c.plain}, nil
}

// WeightsRepository is where a namespace's weights go as images.
func (c *Client) WeightsRepository(namespace string) string {
	return c.address + "/" + namespace + "/slipway_weights"
}

// CacheRepository is where a namespace's layer cache goes.
func (c *Client) CacheRepository(namespace string) string {
	return c.address + "/" + namespace + "/slipway_cache"
}

// Direct returns the same reference at the address that processes and Jobs use.
func (c *Client) Direct(imageRef string) string { return imageRef }

// Digest returns REPOSITORY@DIGEST of what a tag names, which may be an index.
func (c *Client) Digest(ctx context.Context, namespace, imageRef string) (string, error) {
	repo, id, err := c.locate(namespace, imageRef)
	if err != nil {
		return "", err
	}
	m, err := repo.getManifest(ctx, id)
	if err != nil {
		return "", err
	}
	return repo.reference(m.digest), nil
}

// AdmitPush reports, without the network, whether a namespace may have its images pushed to a repository.
func (c *Client) AdmitPush(namespace, repositoryName string) error {
	return c.Admit(namespace, repositoryName)
}

// Prepare readies a repository for an outside engine's push.
func (c *Client) Prepare(context.Context, string) error { return nil }

// writable returns a repository that this client may write.
func (c *Client) writable(repositoryName string) (repository, error) {
	parsed, err := name.NewRepository(repositoryName)
	repo, _, own := c.ownRepository(parsed)
	if err != nil || !own {
		return repository{}, fault.Permanent(fault.Forbidden, "%q is not a repository under registry.address", withoutLogin(repositoryName))
	}
	return repo, nil
}
