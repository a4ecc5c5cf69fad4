package credentials

import (
	"cmp"
	"maps"
	"strings"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/yatai"
)

// YataiSettings returns, as variables, those of the operator's settings that c lacks, but never the
// token. It returns none if c names another server, to which they do not apply.
func YataiSettings(y config.Yatai, c source.Credentials) map[string]string {
	vars := map[string]string{}
	if !usesServer(c, y) {
		return vars
	}
	for name, value := range map[string]string{yatai.EndpointVariable: y.Endpoint, yatai.OrganizationVariable: y.Organization, yatai.ClusterVariable: y.Cluster} {
		if c.Get(name) == "" {
			set(vars, name, value)
		}
	}
	return vars
}

// WithYatai lays a user's own credentials over the settings, token included, for the local target.
func WithYatai(y config.Yatai, c source.Credentials) source.Credentials {
	vars := YataiSettings(y, c)
	if usesServer(c, y) {
		set(vars, yatai.TokenVariable, y.Token)
	}
	maps.Copy(vars, c.Vars)
	c.Vars = vars
	return c
}

func usesServer(c source.Credentials, y config.Yatai) bool {
	own := cmp.Or(c.Get(yatai.EndpointVariable), y.Endpoint)
	return y.Endpoint == "" || strings.TrimRight(own, "/") == strings.TrimRight(y.Endpoint, "/")
}
