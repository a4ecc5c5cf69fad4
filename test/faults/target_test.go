//go:build e2e && linux

package faults

import (
	"fmt"
	"sync/atomic"

	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// target is where a site's services run.
type target interface {
	// host is where replicas reach this machine.
	host() string
	// registry is the real one, behind the site's front.
	registry() string
	// settings are the further variables of Slipway's processes.
	settings() []string
	// namespace makes one that can read the origin.
	namespace() string
	// deliveries lists the ways in which weights are to come.
	deliveries() []spec.Delivery
	// url is where to ask a service, given the last URL in its record. It is "" if there is nowhere.
	url(ref events.Ref, recorded string) string
	// disks lists its own that can be filled.
	disks() []disk
	// collect adds to the history what only the target knows.
	collect()
}

// onHost is the local target.
type onHost struct {
	site       *site
	blobs      disk
	server     *embedded.Registry
	firstPort  int32
	namespaces int
}

// Sites that run side by side must not give their services the same ports.
var portRanges atomic.Int32

func newOnHost(s *site) target {
	l := &onHost{site: s, blobs: s.newDisk("registry"), firstPort: 10000 + 200*portRanges.Add(1)}
	l.server = must(embedded.StartRegistry("127.0.0.1:0", l.blobs.dir, registryUser, secrets[registryPassword]))
	s.t.Cleanup(l.server.Close)
	return l
}

func (*onHost) host() string       { return "127.0.0.1" }
func (l *onHost) registry() string { return l.server.Addr() }

func (l *onHost) settings() []string {
	return []string{
		l.site.origin.address + "-headers=Authorization: Bearer " + secrets[originToken],
		fmt.Sprint("SLIPWAY_LOCAL_FIRST_PORT=", l.firstPort), fmt.Sprint("SLIPWAY_LOCAL_LAST_PORT=", l.firstPort+199),
	}
}

func (l *onHost) namespace() string {
	l.namespaces++
	return fmt.Sprint("team-", l.namespaces)
}

func (*onHost) deliveries() []spec.Delivery              { return []spec.Delivery{spec.DeliveryVolume} }
func (*onHost) url(_ events.Ref, recorded string) string { return recorded }
func (l *onHost) disks() []disk                          { return []disk{l.blobs} }
func (*onHost) collect()                                 {}
