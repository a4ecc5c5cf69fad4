package inputs

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/credentials"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/azure"
)

const (
	azureIdentity = "azure.workload.identity/client-id"
	// yataiSecret is where Yatai's own image builder keeps a namespace's token.
	yataiSecret = "yatai-api-token"
)

// identityAnnotation is the one by which a ServiceAccount gets an identity in the URI's cloud, or "".
func identityAnnotation(uri string) string {
	u, err := url.Parse(uri)
	switch {
	case err != nil:
	case u.Scheme == "s3":
		return "eks.amazonaws.com/role-arn"
	case u.Scheme == "gs":
		return "iam.gke.io/gcp-service-account"
	case azure.Takes(uri):
		return azureIdentity
	}
	return ""
}

// Access finds the credentials for the URI of a model or a context: its own Secret,
// else the ServiceAccount's cloud identity, else the first of its Secrets that suits.
func (in *Inputs) Access(ctx context.Context, namespace, account, secret, uri string) (revision.Access, error) {
	switch scheme, _, _ := strings.Cut(strings.ToLower(uri), "://"); {
	case in.Cluster == nil, scheme == "upload", scheme == "file":
		return revision.Access{}, nil
	case scheme == "yatai":
		return in.yataiAccess(ctx, namespace, account, secret, uri)
	}
	return in.access(ctx, namespace, account, secret, uri)
}

// yataiAccess also tries the namespace's yatai-api-token, and adds the operator's settings for pods to use.
func (in *Inputs) yataiAccess(ctx context.Context, namespace, account, secret, uri string) (revision.Access, error) {
	// A Bento's models inherit the Secret of its context, which may be for a bucket.
	var found *corev1.Secret
	var err error
	if secret != "" {
		found, err = in.secret(ctx, namespace, secret)
	}
	if err == nil && (found == nil || !credentials.Suits(uri, credentials.Secret{Data: found.Data})) {
		var shared *corev1.Secret
		if shared, err = in.findSecret(ctx, namespace, yataiSecret); shared != nil {
			secret = yataiSecret
		}
	}
	if err != nil {
		return revision.Access{}, err
	}
	access, err := in.access(ctx, namespace, account, secret, uri)
	if err != nil {
		return access, err
	}
	own, err := in.credentials(ctx, namespace, revision.Access{Secrets: access.Secrets})
	access.Settings = credentials.YataiSettings(in.cfg.Yatai, own)
	return access, err
}

func (in *Inputs) access(ctx context.Context, namespace, account, secret, uri string) (revision.Access, error) {
	if secret != "" {
		found, err := in.secret(ctx, namespace, secret)
		if err != nil {
			return revision.Access{}, err
		}
		return accessBy(found), nil
	}
	sa, err := in.Cluster.ServiceAccount(ctx, namespace, cmp.Or(account, "default"))
	switch {
	case err != nil, sa == nil && account == "":
		return revision.Access{}, err
	case sa == nil:
		return revision.Access{}, fault.Permanent(fault.CredentialsNotFound,
			"the namespace %s has no ServiceAccount %s; create it, or correct serviceAccountName", namespace, account)
	}
	if annotation := identityAnnotation(uri); annotation != "" && sa.Annotations[annotation] != "" {
		return revision.Access{Settings: credentials.Settings(sa.Annotations), Identity: true, AzureIdentity: annotation == azureIdentity}, nil
	}
	var names []string
	for _, ref := range sa.Secrets {
		names = append(names, ref.Name)
	}
	for _, ref := range sa.ImagePullSecrets {
		names = append(names, ref.Name)
	}
	for _, name := range names {
		// One that is missing may be for something else altogether.
		found, err := in.findSecret(ctx, namespace, name)
		if err != nil {
			return revision.Access{}, err
		}
		if found != nil && credentials.Suits(uri, credentials.Secret{Name: name, Data: found.Data}) {
			return accessBy(found), nil
		}
	}
	return revision.Access{Settings: credentials.Settings(sa.Annotations)}, nil
}

func accessBy(secret *corev1.Secret) revision.Access {
	return revision.Access{Secrets: []string{secret.Name}, Settings: credentials.Settings(secret.Annotations)}
}

func (in *Inputs) secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	secret, err := in.findSecret(ctx, namespace, name)
	if err == nil && secret == nil {
		err = fault.Permanent(fault.CredentialsNotFound, "the namespace %s has no Secret %s; create it, or correct its name in the document", namespace, name)
	}
	return secret, err
}

// credentials reads the Secrets afresh. On Kubernetes it never adds the platform's own environment or identity.
func (in *Inputs) credentials(ctx context.Context, namespace string, access revision.Access) (source.Credentials, error) {
	if in.Cluster == nil {
		return credentials.WithYatai(in.cfg.Yatai, credentials.Environment()), nil
	}
	var secrets []credentials.Secret
	for _, name := range access.Secrets {
		secret, err := in.secret(ctx, namespace, name)
		if err != nil {
			return source.Credentials{}, err
		}
		secrets = append(secrets, credentials.Secret{Name: name, Data: secret.Data})
	}
	return credentials.FromSecrets(access.Settings, secrets...), nil
}
