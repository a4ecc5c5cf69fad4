package cloud

import (
	"context"
	"regexp"

	"github.com/slipway-ml/slipway/internal/source/gcs"
)

var googleHost = regexp.MustCompile(`^(([a-z0-9-]+\.)?gcr\.io|([a-z0-9-]+-)?docker\.pkg\.dev)$`)

// googleLogin serves Artifact Registry and gcr.io, which take an OAuth token as the password.
func googleLogin(ctx context.Context, a Access) (grant, error) {
	token, err := gcs.Token(a.Transport, a.Credentials)
	if err != nil {
		return grant{}, err
	}
	if token == nil {
		return grant{}, noIdentity("give its ServiceAccount a Workload Identity")
	}
	value, expires, err := token.Fetch(ctx)
	return grant{"oauth2accesstoken", value, expires}, err
}
