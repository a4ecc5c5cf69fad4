package registry

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/cloud"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// identity is a process's cloud identity, as a login for one registry.
type identity struct {
	*cloud.Identity
	// inUse is set once the registry has refused an anonymous request, so that a
	// public image costs no call to a metadata service. The platform's starts so.
	inUse atomic.Bool
	// expected means that the silence of the cloud's services is an outage, not their absence.
	expected bool
}

func processCredentials() source.Credentials {
	creds := source.Environment()
	creds.From = "the environment of this process"
	return creds
}

// newIdentity returns nil if no cloud is named and none runs the registry.
func newIdentity(cloudName string, registry name.Registry, reach http.RoundTripper, creds source.Credentials) (*identity, error) {
	id, err := cloud.For(cloudName, cloud.Access{Host: registry.RegistryStr(), Registry: reach, Transport: directTransport(), Credentials: creds})
	if id == nil {
		return nil, err
	}
	return &identity{Identity: id}, nil
}

// identitiesOf keeps an identity for each registry that a cloud runs.
func identitiesOf(creds source.Credentials, reach func(name.Registry) http.RoundTripper) func(name.Registry) *identity {
	var known sync.Map
	return func(registry name.Registry) *identity {
		id, ok := known.Load(registry.RegistryStr())
		if !ok {
			made, _ := newIdentity("", registry, reach(registry), creds) // Only a name can be wrong.
			id, _ = known.LoadOrStore(registry.RegistryStr(), made)
		}
		return id.(*identity)
	}
}

// adopt puts the identity to use, if it gives a login.
func (id *identity) adopt(ctx context.Context) error {
	_, err := id.Login(ctx)
	if err == nil {
		id.inUse.Store(true)
	}
	return err
}

// mayRecover tells a service that is in trouble from one that is not there.
func (id *identity) mayRecover(err error) bool {
	_, answered := errors.AsType[*bucket.Answer](err)
	return err != nil && fault.Of(err).Kind == fault.KindTransient && (answered || id.expected)
}

func (id *identity) needsRepositories() bool { return id != nil && id.NeedsRepositories() }

func (id *identity) Authorization() (*authn.AuthConfig, error) {
	return id.AuthorizationContext(context.Background())
}

func (id *identity) AuthorizationContext(ctx context.Context) (*authn.AuthConfig, error) {
	login, err := id.Login(ctx)
	return &login, err
}
