// Package policy holds the operator's lists of what a request may ask for. Each refusal names its setting.
package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/slipway-ml/slipway/internal/fault"
)

// SourceHosts lists HOST[:PORT] patterns. An empty list allows all.
type SourceHosts []string

// Validate refuses an entry that could never match.
func (s SourceHosts) Validate() error {
	for i, pattern := range s {
		if !isHostPattern(pattern) {
			return fmt.Errorf("policy.sourceHosts: entry %d is not HOST[:PORT] or *.DOMAIN[:PORT], with no scheme or path", i+1)
		}
	}
	return nil
}

// Admit refuses a URL whose host is not listed.
func (s SourceHosts) Admit(u *url.URL) error {
	if len(s) == 0 || slices.ContainsFunc(s, func(pattern string) bool { return matches(pattern, u) }) {
		return nil
	}
	return fault.Permanent(fault.Forbidden,
		"the host %q is not in policy.sourceHosts, which holds for redirects too; use one of %s, or have the operator add it", u.Host, strings.Join(s, ", "))
}

var hostPattern = regexp.MustCompile(`^((\*\.)?[\pL\pN_-]+(\.[\pL\pN_-]+)*\.?|\[[0-9A-Fa-f:.]+\])(:[1-9]\d{0,4})?$`)

func isHostPattern(pattern string) bool { return hostPattern.MatchString(pattern) }

// matches takes a pattern with no port for every port, and *.DOMAIN for every name below DOMAIN.
func matches(pattern string, u *url.URL) bool {
	listed := url.URL{Host: pattern}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if listed.Port() != "" && listed.Port() != port {
		return false
	}
	host := canonical(u.Hostname())
	if domain, wild := strings.CutPrefix(listed.Hostname(), "*."); wild {
		// An address is below no domain, though it or its zone may end like one.
		_, err := netip.ParseAddr(host)
		return err != nil && strings.HasSuffix(host, "."+canonical(domain))
	}
	return host == canonical(listed.Hostname())
}

// canonical folds the spellings of one host.
func canonical(host string) string {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.String()
	}
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
