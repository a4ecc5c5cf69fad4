// Package secrets reads the values of build secrets.
package secrets

import (
	"context"
	"errors"
	"os"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// ErrMissing is the cause when there is no such Secret, key or variable.
var ErrMissing = errors.New("has no value")

// Read returns a secret's value as it is now. With no cluster, that is the variable which its key names.
func Read(ctx context.Context, c *cluster.Cluster, namespace string, s spec.BuildSecret) ([]byte, error) {
	missing := func(format string, args ...any) error {
		return fault.Permanent(fault.CredentialsNotFound, "the build secret %s %w: "+format, append([]any{s.ID, ErrMissing}, args...)...)
	}
	if c == nil {
		value, ok := os.LookupEnv(s.Key)
		if !ok {
			return nil, missing("the local target reads it from the variable %s; set that where Slipway runs, or correct build.secrets", s.Key)
		}
		return []byte(value), nil
	}
	secret, err := c.Secret(ctx, namespace, s.Secret)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, missing("the namespace %s has no Secret %s; create it, or correct build.secrets", namespace, s.Secret)
	}
	value, ok := secret.Data[s.Key]
	if !ok {
		return nil, missing("the Secret %s/%s has no key %s; add it, or correct build.secrets", namespace, s.Secret, s.Key)
	}
	return value, nil
}
