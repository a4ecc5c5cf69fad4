package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
)

// logins finds the login for a repository, or authn.Anonymous.
type logins func(context.Context, name.Repository) (authn.Authenticator, error)

func anonymous(context.Context, name.Repository) (authn.Authenticator, error) {
	return authn.Anonymous, nil
}

func authenticator(login authn.AuthConfig) authn.Authenticator {
	if login == (authn.AuthConfig{}) {
		return authn.Anonymous
	}
	return authn.FromConfig(login)
}

// Login is what a client presents to a registry. Its zero value is anonymous.
type Login struct {
	authn.AuthConfig
	// PlainHTTP means that the registry may be reached without TLS.
	PlainHTTP bool

	repo *repository
}

// Confine is for a caller that trades the login for a token itself. It lets the login go only where this client would send it.
func (l Login) Confine(inner http.RoundTripper) http.RoundTripper {
	if l.repo == nil {
		return inner
	}
	return confine(inner, l.repo.name.RegistryStr(), l.repo.trustsRealm)
}

// Login returns what this client would present for an image or a repository, read
// afresh. Under the platform's addresses that is the platform's own, for the direct one.
func (c *Client) Login(ctx context.Context, namespace, imageRef string) (Login, error) {
	repo, _, err := c.locate(namespace, imageRef)
	if err != nil {
		return Login{}, err
	}
	auth, err := repo.authenticator(ctx)
	if err != nil {
		return Login{}, err
	}
	// The caller cannot come back after a refusal, so the identity is tried now.
	if id := repo.cloudIdentity(); auth == authn.Anonymous && id != nil {
		if err := id.adopt(ctx); err == nil {
			auth = id
		} else if id.mayRecover(err) {
			return Login{}, err
		}
	}
	login, err := authn.Authorization(ctx, auth)
	if err != nil {
		return Login{}, err
	}
	return Login{AuthConfig: *login, PlainHTTP: repo.mayBePlain(repo.name.RegistryStr()), repo: &repo}, nil
}

func (r repository) authenticator(ctx context.Context) (authn.Authenticator, error) {
	auth, err := r.logins(ctx, r.name)
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return nil, known
	}
	if err != nil {
		return nil, fault.Transient(r.outage, "%w", err)
	}
	if id := r.cloudIdentity(); auth == authn.Anonymous && id != nil && id.inUse.Load() {
		return id, nil
	}
	return auth, nil
}

func (r repository) cloudIdentity() *identity {
	if r.identity == nil {
		return nil
	}
	return r.identity(r.name.Registry)
}

// refused says what to do about a refusal of auth, and has the next try use a better login if there is one.
func (r repository) refused(ctx context.Context, auth authn.Authenticator, refusal error) *fault.Error {
	hint := r.loginHint
	switch id := r.cloudIdentity(); {
	case id != nil && auth == authn.Authenticator(id):
		id.Forget()
		hint = "check what the cloud identity of this pod or machine may do there"
	case id != nil && auth == authn.Anonymous:
		if err := id.adopt(ctx); id.mayRecover(err) {
			return fault.Transient(r.outage, "%w; without it, %s", err, refusal.Error())
		} else if err != nil {
			hint += fmt.Sprintf(" (%s)", err)
		}
	case auth == authn.Anonymous && r.anonymousHint != "":
		hint = r.anonymousHint
	}
	return fault.Permanent(fault.RegistryDenied, "%w: %s", refusal, hint)
}
