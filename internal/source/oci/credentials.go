package oci

import (
	"context"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/dockerconfig"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
)

// PlainHTTPVariable lists, with commas, each HOST[:PORT] that may be read without TLS.
const PlainHTTPVariable = "SLIPWAY_OCI_PLAIN_HTTP"

const (
	insecureVariable   = "KSERVE_OCI_INSECURE_REGISTRY"
	configFileVariable = "KSERVE_OCI_DOCKER_CONFIG"
)

func mayBePlain(c source.Credentials, host string) bool {
	hostname := (&url.URL{Host: host}).Hostname()
	addr, _ := netip.ParseAddr(hostname)
	all, _ := strconv.ParseBool(c.Get(insecureVariable))
	listed := strings.Split(c.Get(PlainHTTPVariable)+","+c.Get(insecureVariable), ",")
	return all || addr.IsLoopback() || strings.EqualFold(hostname, "localhost") ||
		slices.ContainsFunc(listed, func(entry string) bool { return strings.EqualFold(strings.TrimSpace(entry), host) })
}

// podPlatform returns the client for the platform's registry in a pod that has been told of it, or nil.
// Such a pod cannot read a URI at the nodes' address as it is, or tell which cloud logs in.
func podPlatform(c source.Credentials) *registry.Client {
	if !c.Ambient || c.Get(config.RegistryPullAddressVariable, config.RegistryIdentityVariable) == "" {
		return nil
	}
	plain, configs := strings.Split(c.Get(PlainHTTPVariable), ","), [][]byte{[]byte(c.Get(source.DockerConfigJSON))}
	client, _ := registry.OpenAsUser(c.Get(config.RegistryAddressVariable), plain, configs) // The platform has checked its settings.
	return client
}

// keychain finds the login for one repository.
type keychain struct{ credentials source.Credentials }

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return k.ResolveContext(context.Background(), target)
}

func (k keychain) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	login, err := k.find(ctx, target)
	if err != nil || login == (authn.AuthConfig{}) {
		return authn.Anonymous, err
	}
	return authn.FromConfig(login), nil
}

func (k keychain) find(ctx context.Context, target authn.Resource) (authn.AuthConfig, error) {
	c := k.credentials
	login, err := k.search(source.DockerConfigJSON, []byte(c.Get(source.DockerConfigJSON)), target)
	if login != (authn.AuthConfig{}) || err != nil || !c.Ambient {
		return login, err
	}
	file, _ := os.ReadFile(c.Get(configFileVariable)) // Without it, the refusal says what is missing.
	if login, err = k.search(configFileVariable, file, target); login != (authn.AuthConfig{}) || err != nil {
		return login, err
	}
	if dockerconfig.Mounted() {
		// It is a tenant's, so no helper is run for it.
		return k.search("DOCKER_CONFIG", dockerconfig.File(), target)
	}
	return dockerconfig.Own(ctx, target)
}

func (k keychain) search(variable string, file []byte, target authn.Resource) (authn.AuthConfig, error) {
	login, err := dockerconfig.Find(target, file)
	if err != nil {
		return login, fault.Permanent(fault.SourceDenied, "%w; %s", err, k.credentials.Advice(variable))
	}
	return login, nil
}
