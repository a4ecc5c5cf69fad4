package state

import "github.com/slipway-ml/slipway/pkg/events"

func hostKey(host string) string { return "hosts/" + host }

// HostUsers lists the services that have asked for a route on a host. Their revisions say whether they still have one.
func (tx *Tx) HostUsers(host string) []events.Ref {
	if refs := get[[]events.Ref](tx, hostKey(host)); refs != nil {
		return *refs
	}
	return nil
}

// PutHostUsers replaces that list.
func (tx *Tx) PutHostUsers(host string, refs []events.Ref) { put(tx, hostKey(host), &refs) }
