// Package cloud logs in to the clouds' registries with a process's own identity.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

var providers = []provider{
	{"ecr", ecrHost, ecrLogin},
	{"google", googleHost, googleLogin},
	{"acr", acrHost, acrLogin},
}

type provider struct {
	name string
	// hosts matches only what the cloud itself runs, since its token goes there.
	hosts *regexp.Regexp
	// login's errors are classified as a model source's.
	login func(context.Context, Access) (grant, error)
}

type grant struct {
	username, password string
	expires            time.Time
}

// Access is how a process reaches one registry and its cloud.
type Access struct {
	// Host is the registry's HOST[:PORT], and Registry speaks the right scheme to it.
	Host     string
	Registry http.RoundTripper
	// Transport reaches the cloud's other services.
	Transport   *http.Transport
	Credentials source.Credentials
}

// Identity is a login for one registry. It is safe for concurrent use.
type Identity struct {
	provider provider
	access   Access

	turn chan struct{}
	held atomic.Pointer[held]
}

type held struct {
	grant
	renew time.Time
}

// For returns the identity in the named cloud, or with no name in the one that
// runs the host, or nil. It makes no request.
func For(name string, a Access) (*Identity, error) {
	i := slices.IndexFunc(providers, func(p provider) bool {
		return p.name == name || name == "" && p.hosts.MatchString(a.Host)
	})
	switch {
	case i >= 0:
		return &Identity{provider: providers[i], access: a, turn: make(chan struct{}, 1)}, nil
	case name == "":
		return nil, nil
	}
	var names []string
	for _, p := range providers {
		names = append(names, p.name)
	}
	return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
}

// Login returns a login that is valid now. It is renewed in the last quarter of
// its life, so that an outside engine is never handed one that is about to end.
func (id *Identity) Login(ctx context.Context) (authn.AuthConfig, error) {
	select {
	case id.turn <- struct{}{}:
		defer func() { <-id.turn }()
	case <-ctx.Done():
		return authn.AuthConfig{}, context.Cause(ctx)
	}
	h := id.held.Load()
	if h == nil || time.Now().After(h.renew) {
		ctx, cancel := bucket.Patient(ctx)
		defer cancel()
		g, err := id.provider.login(ctx, id.access)
		switch {
		case err == nil:
			h = &held{g, g.expires.Add(-time.Until(g.expires) / 4)}
			id.held.Store(h)
		case h == nil || time.Until(h.expires) < time.Minute:
			return authn.AuthConfig{}, explain("the cloud identity gives no login for "+id.access.Host, err)
		}
		// Otherwise the old one rides out the failure.
	}
	return authn.AuthConfig{Username: h.username, Password: h.password}, nil
}

// Forget drops a login that the registry has refused.
func (id *Identity) Forget() { id.held.Store(nil) }

// explain gives a model source's failure the reason that it has for a registry.
func explain(what string, err error) error {
	f := fault.Of(fmt.Errorf("%s: %w", what, err))
	f.Reason = fault.RegistryDenied
	if f.Kind != fault.KindPermanent {
		f.Reason = fault.RegistryUnavailable
	}
	return f
}

func noIdentity(advice string) error {
	return fault.Permanent(fault.SourceDenied, "this process has none; %s", advice)
}
