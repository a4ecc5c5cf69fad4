package buildjob

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
)

// identity is who a build's pod is, and the names of the Docker config Secrets that it gets.
type identity struct {
	account string
	// azure means that the account has a workload identity there.
	azure bool
	// platform is kubernetes.registrySecret and push is build.push.secret. Either may be empty.
	platform, push string
	pulls          []string
}

func (e Engine) identity(ctx context.Context, b engine.Build) (who identity, err error) {
	namespace, s := b.For.Ref.Namespace, b.For.Document.Spec
	who = identity{account: cmp.Or(b.Steps.Job.ServiceAccountName, s.ServiceAccountName), platform: b.For.Defaults.RegistrySecret}
	if s.Build != nil && s.Build.Push != nil {
		who.push = s.Build.Push.Secret
	}
	// The images were pinned with these.
	if who.pulls, err = e.Inputs.PullSecrets(ctx, b.For); err != nil {
		return who, err
	}
	switch account, err := e.Inputs.Cluster.ServiceAccount(ctx, namespace, cmp.Or(who.account, "default")); {
	case err != nil:
		return who, err
	case account != nil:
		who.azure = account.Annotations["azure.workload.identity/client-id"] != ""
		for _, ref := range account.ImagePullSecrets {
			who.pulls = append(who.pulls, ref.Name)
		}
	case who.account != "":
		return who, fault.Permanent(fault.CredentialsNotFound,
			"the namespace %s has no ServiceAccount %s for the build; create it, or correct build.job.serviceAccountName", namespace, who.account)
	}
	return who, nil
}

// secrets lists each once, after those that are to be tried first.
func (who identity) secrets(first ...string) (names []string) {
	for _, name := range slices.Concat(first, who.pulls, []string{who.push, who.platform}) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// logins orders the Secrets for each repository, since several may have an entry for its host.
func (who identity) logins(r steps.Recipe) map[string][]string {
	logins := map[string][]string{}
	for _, repo := range r.Repositories {
		var first []string
		if repo.Name == r.Destination {
			first = append(first, who.push)
		}
		if repo.Own {
			first = append(first, who.platform)
		}
		logins[repo.Name] = who.secrets(first...)
	}
	return logins
}
