package buildkit

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/moby/buildkit/session/auth"
	"google.golang.org/grpc"

	"github.com/slipway-ml/slipway/internal/engine/steps"
)

// logins answers a daemon's questions during one build. A registry that gives out tokens is
// asked from here, for the build's repositories alone, so the daemon never has its password.
type logins struct {
	auth.UnimplementedAuthServer
	run       steps.Run
	transport func(steps.Repository) http.RoundTripper
	// key is this build's own, so the daemon lends its tokens to no other.
	key ed25519.PrivateKey
}

func newLogins(run steps.Run, transport func(steps.Repository) http.RoundTripper) *logins {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return &logins{run: run, transport: transport, key: ed25519.NewKeyFromSeed(seed)}
}

func (l *logins) Register(server *grpc.Server) { auth.RegisterAuthServer(server, l) }

// at lists the build's repositories on a host, those that it writes first.
func (l *logins) at(host string) []steps.Repository {
	if host == "registry-1.docker.io" {
		host = "docker.io"
	}
	return slices.DeleteFunc(slices.Clone(l.run.Repositories), func(repo steps.Repository) bool { return repo.Host() != host })
}

// Credentials is for a registry that takes a password with each request. The daemon does not say for which repository.
func (l *logins) Credentials(ctx context.Context, req *auth.CredentialsRequest) (*auth.CredentialsResponse, error) {
	for _, repo := range l.at(req.Host) {
		login, err := l.run.Login(ctx, repo)
		if err != nil {
			return nil, err
		}
		if login.Password != "" {
			return &auth.CredentialsResponse{Username: login.Username, Secret: login.Password}, nil
		}
	}
	return &auth.CredentialsResponse{}, nil
}

// GetTokenAuthority leaves the daemon to ask any other host, such as its mirror, as nobody.
func (l *logins) GetTokenAuthority(ctx context.Context, req *auth.GetTokenAuthorityRequest) (*auth.GetTokenAuthorityResponse, error) {
	if len(l.at(req.Host)) == 0 {
		return l.UnimplementedAuthServer.GetTokenAuthority(ctx, req)
	}
	return &auth.GetTokenAuthorityResponse{PublicKey: l.key[ed25519.SeedSize:]}, nil
}

func (l *logins) VerifyTokenAuthority(_ context.Context, req *auth.VerifyTokenAuthorityRequest) (*auth.VerifyTokenAuthorityResponse, error) {
	return &auth.VerifyTokenAuthorityResponse{Signed: append(ed25519.Sign(l.key, req.Payload), req.Payload...)}, nil
}

func (l *logins) FetchToken(ctx context.Context, req *auth.FetchTokenRequest) (*auth.FetchTokenResponse, error) {
	repo, scopes := l.grant(req.Host, req.Scopes)
	if len(scopes) == 0 {
		return nil, errors.New("access denied: the build has no need of that repository")
	}
	login, err := l.run.Login(ctx, repo)
	if err != nil {
		return nil, err
	}
	if login.RegistryToken != "" {
		return &auth.FetchTokenResponse{Token: login.RegistryToken}, nil
	}
	var options []name.Option
	if repo.PlainHTTP {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(repo.Host(), options...)
	if err != nil {
		return nil, err
	}
	as := authn.Anonymous
	if login.AuthConfig != (authn.AuthConfig{}) {
		as = authn.FromConfig(login.AuthConfig)
	}
	challenge := &transport.Challenge{Scheme: "bearer", Insecure: repo.PlainHTTP, Parameters: map[string]string{"realm": req.Realm, "service": req.Service}}
	token, err := transport.Exchange(ctx, registry, as, login.Confine(l.transport(repo)), scopes, challenge)
	if err != nil {
		return nil, err
	}
	return &auth.FetchTokenResponse{Token: cmp.Or(token.Token, token.AccessToken), ExpiresIn: int64(token.ExpiresIn), IssuedAt: time.Now().Unix()}, nil
}

// grant keeps the scopes that name the build's repositories, and returns the one whose login is to be used.
// A push also asks for wherever the daemon has seen a layer, which may be another namespace's repository.
func (l *logins) grant(host string, asked []string) (first steps.Repository, scopes []string) {
	for _, repo := range l.at(host) {
		prefix := "repository:" + strings.TrimPrefix(repo.Name, repo.Host()+"/") + ":"
		for _, scope := range strings.Fields(strings.Join(asked, " ")) {
			actions, ok := strings.CutPrefix(scope, prefix)
			if !ok {
				continue
			}
			first, scope = cmp.Or(first, repo), prefix+"pull"
			if strings.Contains(actions, "push") && (repo.Name == l.run.Destination || repo.Name == l.run.Cache) {
				scope += ",push"
			}
			scopes = append(scopes, scope)
		}
	}
	return first, scopes
}
