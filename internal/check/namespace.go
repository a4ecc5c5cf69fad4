package check

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/secretcopy"
	"github.com/slipway-ml/slipway/internal/version"
	"github.com/slipway-ml/slipway/pkg/events"
)

func namespaceReady(ctx context.Context, s *site) finding {
	if f := s.namespaceServed(ctx); f.result != api.CheckOK || s.Kubernetes.RegistrySecret == "" {
		return f
	}
	name := s.Kubernetes.RegistrySecret
	home := s.namespace
	secret, err := s.cluster.Secret(ctx, home, name)
	if err == nil && secret == nil && slices.Contains(s.Kubernetes.CopySecrets, name) {
		home = s.Kubernetes.Namespace
		secret, err = s.cluster.Secret(ctx, home, name)
	}
	what := "the Secret " + home + "/" + name
	const create = "make it with `kubectl create secret docker-registry -n %s %s --docker-server=HOST --docker-username=USER --docker-password=PASSWORD`"
	switch {
	case err != nil:
		return unread(what, err)
	case secret == nil:
		return failed("%s, which kubernetes.registrySecret names, does not exist", what).fix(create, home, name)
	case secret.Type != corev1.SecretTypeDockerConfigJson, s.loginIn(secret, s.namespace) == authn.AuthConfig{}:
		return failed("%s is not a Docker config with a login for the registry as nodes know it", what).fix("delete it, and "+create, home, name)
	}
	return ok("%s exists, and %s has a login for the registry", s.namespace, what)
}

func (s *site) namespaceServed(ctx context.Context) finding {
	if err := cluster.AdmitNamespace(s.Kubernetes, s.namespace); err != nil {
		return failed("%v", err).fix("name a tenant's namespace with -n")
	}
	if len(s.Scope.Namespaces) > 0 && !slices.Contains(s.Scope.Namespaces, s.namespace) {
		return failed("this installation does not serve %s", s.namespace).fix("add it to scope.namespaces")
	}
	// Every namespace has this account, and Slipway has no right to namespaces themselves.
	switch account, err := s.cluster.ServiceAccount(ctx, s.namespace, "default"); {
	case err != nil:
		return unread("the ServiceAccounts of "+s.namespace, err)
	case account == nil:
		return failed("the namespace %s does not exist, or has no default ServiceAccount", s.namespace).fix("run `kubectl create namespace %s`", s.namespace)
	}
	return ok("%s exists", s.namespace)
}

func nodePull(ctx context.Context, s *site) finding {
	k := s.Kubernetes
	if k.InitImage == "" || s.namespaceServed(ctx).result != api.CheckOK {
		return skipped("there is no init image, or no namespace to run it in")
	}
	run := events.Ref{Namespace: s.namespace, Kind: "check", Name: strings.ToLower(rand.Text()[:10])}
	copier := secretcopy.New(s.cluster, k)
	if slices.Contains(k.CopySecrets, k.RegistrySecret) {
		defer copier.Withdraw(context.WithoutCancel(ctx), run) //nolint:errcheck // then the namespace keeps a copy that its first service would get
		if err := copier.Provide(ctx, run, []string{k.RegistrySecret}); err != nil {
			return failed("%v", err).fix("let the planner write Secrets in %s", s.namespace)
		}
	}
	said, err := fetchjob.New(s.cluster, s.Config).Try(ctx, s.namespace, run.Name, "version", "-o", "json")
	var image struct{ Version string }
	switch {
	case err != nil && fault.Of(err).Reason == fault.ImagePullFailed:
		return failed("%v", err).fix("the node's runtime pulls, not Slipway: give the nodes a way to the registry and its authority, and the namespace a login")
	case errors.Is(err, context.DeadlineExceeded):
		return failed("a Job in %s did not finish in time", s.namespace).fix("see `kubectl get events -n %s`", s.namespace)
	case err != nil:
		return failed("%v", err).fix("see `kubectl get events -n %s`, and check that kubernetes.initImage has slipway as its entrypoint", s.namespace)
	case json.Unmarshal([]byte(said), &image) != nil || image.Version != version.String():
		return warning("a node pulled and ran %s, whose version is %q and not %s", k.InitImage, image.Version, version.String()).
			fix("set kubernetes.initImage to the image that the processes run")
	}
	return ok("a node pulled %s and ran it in %s", k.InitImage, s.namespace)
}
