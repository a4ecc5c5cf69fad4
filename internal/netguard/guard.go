// Package netguard keeps requests from borrowing the platform's place in the network.
package netguard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
)

// Guard decides which addresses a request may make the platform connect to.
type Guard struct {
	allow []netip.Prefix
}

// New returns a guard that admits public addresses, and of the loopback and
// private ones those that allow lists as addresses or CIDR ranges.
func New(allow []string) (*Guard, error) {
	g := &Guard{}
	for _, entry := range allow {
		prefix, err := parsePrefix(strings.TrimSpace(entry))
		if err != nil {
			return nil, fmt.Errorf("sources.allowAddresses: %q is not an IP address or a CIDR range such as 10.0.0.0/8", entry)
		}
		g.allow = append(g.allow, prefix)
	}
	return g, nil
}

// Open returns a guard for a program that acts as its user. It admits all that can be listed.
func Open() *Guard {
	return &Guard{allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}
}

func parsePrefix(s string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(s); err == nil {
		s = fmt.Sprintf("%s/%d", addr, addr.BitLen())
	}
	p, err := netip.ParsePrefix(s)
	if err == nil && p.Addr().Is4In6() && p.Bits() >= 96 {
		p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
	}
	return p.Masked(), err
}

// check refuses addr, which host resolved to, unless the guard admits it.
func (g *Guard) check(host string, addr netip.Addr) error {
	addr = destination(addr)
	name := host
	if host != addr.String() {
		name = fmt.Sprintf("%s (%s)", host, addr)
	}
	switch c := classify(addr); c {
	case public:
		return nil
	case loopback, private:
		if within(g.allow, addr) {
			return nil
		}
		return fault.Permanent(fault.Forbidden, "%s is a %s address; the operator can allow it in sources.allowAddresses", name, c)
	default:
		return fault.Permanent(fault.Forbidden, "%s is a %s address, which is always refused, whatever sources.allowAddresses lists", name, c)
	}
}

type class string

const (
	public    class = "public"
	loopback  class = "loopback"
	private   class = "private"
	linkLocal class = "link-local"
	metadata  class = "cloud metadata"
	multicast class = "multicast"
)

var (
	// The metadata services that lie outside the link-local ranges: AWS, Google Cloud, Alibaba Cloud.
	metadataRanges = prefixes("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32")
	// Ranges that netip does not call private, but that networks use as such.
	privateRanges = prefixes(
		"0.0.0.0/8",
		"100.64.0.0/10", // carrier-grade NAT, and many pod networks
		"192.0.0.0/24",
		"198.18.0.0/15",
		"240.0.0.0/4",
		"168.63.129.16/32", // Azure's host agent
		"64:ff9b:1::/48",   // local NAT64
		"fec0::/10",
	)
	// IPv6 ranges whose last four bytes are an IPv4 address: NAT64 and IPv4-compatible.
	embeddingRanges = prefixes("64:ff9b::/96", "::/96")
	sixToFour       = netip.MustParsePrefix("2002::/16")
)

// classify takes an address that destination returned.
func classify(addr netip.Addr) class {
	switch {
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case addr.IsMulticast():
		return multicast
	case within(metadataRanges, addr):
		return metadata
	case addr.IsLoopback():
		return loopback
	case addr.IsPrivate(), within(privateRanges, addr):
		return private
	}
	return public
}

// destination is where a connection to addr ends up, so that no other spelling slips through.
func destination(addr netip.Addr) netip.Addr {
	addr = addr.WithZone("").Unmap()
	b := addr.As16()
	switch {
	case addr == netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case addr == netip.IPv6Unspecified(), addr == netip.IPv6Loopback():
		return netip.IPv6Loopback()
	case within(embeddingRanges, addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func prefixes(ranges ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(ranges))
	for i, r := range ranges {
		parsed[i] = netip.MustParsePrefix(r)
	}
	return parsed
}
