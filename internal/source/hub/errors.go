package hub

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// refusal goes by the Hub's error code first. It never repeats the answer's own words.
func (r repository) refusal(name string, resp *http.Response) error {
	code, message, status := resp.Header.Get("X-Error-Code"), resp.Header.Get("X-Error-Message"), resp.StatusCode
	switch {
	case code == "GatedRepo":
		return fault.Permanent(fault.SourceDenied,
			"%s: the repository %s is gated; accept its terms on %s with the token's account, and %s", r.uri, r.id, r.endpoint.Host, r.advice())
	case code == "RevisionNotFound":
		return fault.Permanent(fault.SourceNotFound, "%s: the repository has no such branch, tag or commit; check the revision", name)
	case code == "EntryNotFound":
		return fault.Permanent(fault.SourceNotFound, "%s is not in the pinned commit; apply again to pin what is there now", name)
	case strings.Contains(message, "Invalid credentials"):
		return fault.Permanent(fault.SourceDenied, "%s: %s does not accept the token; %s", r.uri, r.endpoint.Host, r.advice())
	case strings.Contains(message, "resource is disabled"):
		return fault.Permanent(fault.SourceDenied, "%s: the repository %s has been disabled; use another", r.uri, r.id)
	case code == "RepoNotFound", status == http.StatusUnauthorized:
		return fault.Permanent(fault.SourceNotFound,
			"%s: %s has no repository %s, or it is private; check the name, or %s", r.uri, r.endpoint.Host, r.id, r.advice())
	case status == http.StatusForbidden && !web.SameOrigin(resp.Request.URL, r.endpoint):
		return fault.Transient(fault.SourceUnavailable, "%s: the host that %s redirects to answers 403 Forbidden", name, r.endpoint.Host)
	case status == http.StatusForbidden:
		return fault.Permanent(fault.SourceDenied, "%s: reading the repository %s is not permitted; %s", r.uri, r.id, r.advice())
	case status == http.StatusTooManyRequests:
		return r.rateLimited(name, resp)
	}
	return web.StatusFault(name, resp)
}

func (r repository) advice() string {
	if r.foreign {
		return "since no token goes to an endpoint that only the URI names, " + r.credentials.Advice(endpointVariable+" and "+tokenVariable)
	}
	return r.credentials.Advice(tokenVariable)
}

// spent matches a RateLimit header with no requests left, and takes the seconds until it resets.
var spent = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d{1,9})`)

func (r repository) rateLimited(name string, resp *http.Response) error {
	var hint string
	if r.token == "" {
		hint = "; a token has a higher one"
	}
	err := fault.Transient(fault.SourceUnavailable, "%s: the rate limit of %s is reached (429 Too Many Requests)%s", name, r.endpoint.Host, hint)
	err.After = fault.Of(web.StatusFault(name, resp)).After
	if match := spent.FindStringSubmatch(strings.Join(resp.Header.Values("RateLimit"), ",")); match != nil {
		seconds, _ := strconv.Atoi(match[1])
		err.After = min(time.Duration(seconds+1)*time.Second, time.Hour)
	}
	return err
}
