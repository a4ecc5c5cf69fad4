package buildkit

import (
	"regexp"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	policy "github.com/moby/buildkit/sourcepolicy/pb"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
)

// linkLocal matches a URL whose host is written as such an address, or as AWS's metadata service in IPv6.
// A name or a redirect can still lead there, which only the network can stop.
const linkLocal = `(?i)^(git|https?)://([^/?#]*@)?(169\.254\.\d+\.\d+|\[(fe[89ab][0-9a-f]:|fd00:ec2:|::ffff:(169\.254\.|a9fe:))[^\]]*\])([:/?#]|$)`

// sourcePolicy refuses an image that planning did not admit, such as one that a base's ONBUILD names. The last rule to match wins.
func sourcePolicy(run steps.Run) *policy.Policy {
	p := &policy.Policy{Version: 1}
	add := func(action policy.PolicyAction, pattern string) {
		p.Rules = append(p.Rules, &policy.Rule{Action: action, Selector: &policy.Selector{Identifier: pattern, MatchType: policy.MatchType_REGEX}})
	}
	add(policy.PolicyAction_DENY, `^`)
	add(policy.PolicyAction_ALLOW, `^(local|https?)://`)
	// BuildKit keeps a checkout by its commit alone, and would give one namespace's to another that names the commit.
	if !run.Shared {
		add(policy.PolicyAction_ALLOW, `^git://`)
	}
	add(policy.PolicyAction_DENY, linkLocal)
	for _, image := range run.Images {
		name, digest, _ := strings.Cut(image, "@")
		add(policy.PolicyAction_ALLOW, `^docker-image://`+regexp.QuoteMeta(name)+`(:[\w.-]+)?@`+regexp.QuoteMeta(digest)+`$`)
	}
	return p
}

var deniedURL = regexp.MustCompile(`source "((?:git|https?)://[^"]*)" denied by policy`)

// denial explains what the daemon said of a source that [sourcePolicy] refuses.
func denial(r steps.Recipe, said string) error {
	switch url := deniedURL.FindStringSubmatch(said); {
	case url == nil:
		return fault.Permanent(fault.Forbidden,
			"the build reads an image that was not pinned when it was planned, perhaps by ONBUILD: %s; name that image in a FROM of %s", said, r.Name)
	case regexp.MustCompile(linkLocal).MatchString(url[1]):
		return fault.Permanent(fault.Forbidden, "%s adds %s, which is at a link-local address; put the file in the context", r.Name, url[1])
	default:
		return fault.Permanent(fault.Forbidden, "%s adds the git repository %s, but a daemon that namespaces share clones none; "+
			"give its URL as build.context, or set build.engine to one that runs as a Job", r.Name, url[1])
	}
}

// admitFrontend refuses a tenant's own frontend, which could name any namespace's cache mounts and registry cache.
func admitFrontend(r steps.Recipe, client *registry.Client) error {
	const noNamespace = "" // It may read only what every namespace may.
	image, _, _, named := parser.DetectSyntax([]byte(r.Dockerfile))
	if !named || client.Owns(image) && client.Admit(noNamespace, image) == nil {
		return nil
	}
	return fault.Permanent(fault.Forbidden, "the syntax line of %s names the frontend %s, but a daemon that namespaces share takes only "+
		"docker/dockerfile and those under registry.shared; remove the line, or set build.engine to one that runs as a Job", r.Name, image)
}
