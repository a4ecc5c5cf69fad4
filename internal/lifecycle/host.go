package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// maxNamed is how many models a message names.
const maxNamed = 20

// host is a service as the models that want to be attached to it see it.
type host struct {
	*state.Service
	ledger *state.Ledger
	// specs are those of the revisions that run or are about to, the serving one first.
	specs []spec.ServiceSpec
}

func hostOf(tx *state.Tx, ref events.Ref) host {
	h := host{Service: tx.Service(ref), ledger: tx.Ledger(ref)}
	for _, number := range slices.Compact([]int{h.Serving, h.Goal, h.Planned}) {
		if rev := tx.Revision(ref, number); rev != nil && rev.Document.Spec.Deploys() && (number == h.Serving || len(rev.FailedStages()) == 0) {
			h.specs = append(h.specs, rev.Spec())
		}
	}
	return h
}

// protocol is "" unless the serving revision is multi-model.
func (h host) protocol() spec.LoadProtocol {
	if h.Serving == 0 || h.specs[0].MultiModel == nil {
		return ""
	}
	return h.specs[0].MultiModel.Protocol
}

// capacity holds for whichever of the revisions ends up serving.
func (h host) capacity() (bytes int64, bounded bool) {
	for _, s := range h.specs {
		if own, has := s.ModelMemory(); has && (!bounded || own < bytes) {
			bytes, bounded = own, true
		}
	}
	return bytes, bounded
}

// unready says why the host takes no further model, or is nil.
func (h host) unready() *fault.Error {
	waiting := func(format string, args ...any) *fault.Error {
		return fault.Waiting(fault.WaitingForHost, 0, "waiting for the host %s, which %s", h.Ref.Name, fmt.Sprintf(format, args...))
	}
	switch {
	case h.Life == state.Absent:
		return waiting("does not exist; apply it in the namespace %s", h.Ref.Namespace)
	case h.Life == state.Deleting:
		return waiting("is being deleted")
	case len(h.specs) > 0 && h.specs[len(h.specs)-1].MultiModel == nil:
		return waiting("is not multi-model; set its spec.multiModel.protocol")
	case h.ledger == nil || h.protocol() == "" || Behind(h.Service):
		return waiting("is not ready; `slipway status %s` says why", h.Ref.Name)
	case slices.ContainsFunc(h.specs, func(s spec.ServiceSpec) bool { return s.MultiModel == nil || s.MultiModel.Protocol != h.protocol() }):
		return waiting("is changing its protocol")
	case h.Stopped || h.Running.Stopped:
		return waiting("is not ready: it has no replicas")
	case h.Degraded != nil:
		return waiting("is not ready (%s); `slipway status %s` says more", h.Degraded.Reason, h.Ref.Name)
	}
	return nil
}

// obstacle says why a model cannot have its seat just now, or is nil. One that
// has the seat may change it while the host ails, since that may be the cure.
func (h host) obstacle(tx *state.Tx, model string, place revision.Place) *fault.Error {
	seat := tx.Seat(h.Ref.Namespace, state.SeatID{Host: place.Host, ServedName: place.ServedName})
	needs := max(place.Memory, 0)
	switch {
	case seat == nil:
		if f := h.unready(); f != nil {
			return f
		}
	case seat.Model != model:
		return fault.Waiting(fault.WaitingForName, 0, "the host %s serves the attached model %s as %q; choose another servedName, or delete that one",
			h.Ref.Name, seat.Model, place.ServedName)
	default:
		needs -= seat.Memory
	}
	if capacity, bounded := h.capacity(); bounded && needs > 0 && h.ledger.Used+needs > capacity {
		return fault.Waiting(fault.WaitingForMemory, 0,
			"it is %s short: the host %s has %s free of %s, and it needs %s; delete other models, or give the host more memory",
			size(h.ledger.Used+needs-capacity), h.Ref.Name, size(max(capacity-h.ledger.Used, 0)), size(capacity), size(needs))
	}
	return nil
}

// Obstacle says why a draft of an attached model would have to wait, or is nil.
func Obstacle(tx *state.Tx, draft *revision.Revision) *fault.Error {
	if draft.Attached == nil {
		return nil
	}
	return hostOf(tx, events.ModelService(draft.Ref.Namespace, draft.Place().Host)).obstacle(tx, draft.Ref.Name, draft.Place())
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

// Admissible lists, longest waiting first, the applicants for which something has changed: they fit now, or wait for another reason.
func Admissible(tx *state.Tx, ref events.Ref) (models []events.Ref) {
	applicants := tx.Applicants(ref)
	if len(applicants) == 0 {
		return nil
	}
	slices.SortStableFunc(applicants, func(a, b *state.Applicant) int { return a.Since.Compare(b.Since) })
	h := hostOf(tx, ref)
	tx.Seats(ref) // one read for all
	for _, a := range applicants {
		if f := h.obstacle(tx, a.Model, a.Place); f == nil || f.Error() != a.Why {
			models = append(models, events.AttachedModel(ref.Namespace, a.Model))
		}
	}
	return models
}

// Suits refuses an attached model that a host with this spec could never load, or not count.
func Suits(rev *revision.Revision, hostSpec spec.ServiceSpec) error {
	place, m, p := rev.Place(), rev.Spec().Models[0], hostSpec.MultiModel.Protocol
	traits := protocol.TraitsOf(p)
	_, bounded := hostSpec.ModelMemory()
	var problem string
	switch {
	case !traits.Adapters && strings.Contains(place.ServedName, "/"):
		problem = "has no '/' in a model's name; change spec.servedName"
	case !traits.Adapters && bounded && place.Memory < 0:
		problem = "admits models by their memory; set spec.memory"
	case !traits.Downloads && m.Delivery == revision.DeliveryServer:
		problem = "does not download for itself, as it did when this revision was planned; apply the document again"
	case !traits.Downloads:
	case m.External != "" || m.Scheme() == "upload" || m.Scheme() == "file":
		problem = "downloads for itself, so needs a spec.model.uri that it can reach, such as s3:// or hf://"
	case len(m.Include)+len(m.Exclude) > 0 || m.Unpack || m.SHA256+m.Digest+string(m.Layout)+string(rev.Attached.Spec.Model.Delivery) != "":
		problem = "downloads for itself, so include, exclude, sha256, digest, unpack, layout and delivery cannot apply; take them out"
	}
	if problem == "" {
		return nil
	}
	return fault.Permanent(fault.InvalidDocument, "the host %s has the protocol %s, which %s", place.Host, p, problem)
}

// KeepsGuests refuses a revision of a service that could not hold the models which it has admitted.
func KeepsGuests(tx *state.Tx, rev *revision.Revision) error {
	ledger := tx.Ledger(rev.Ref)
	if ledger == nil || ledger.Seats == 0 || !rev.Document.Spec.Deploys() {
		return nil
	}
	s := rev.Spec()
	var problem string
	switch capacity, bounded := s.ModelMemory(); {
	case s.MultiModel == nil:
		problem = "this spec has no multiModel"
	case s.MultiModel.Protocol != hostOf(tx, rev.Ref).protocol():
		problem = "this spec changes the protocol"
	case bounded && capacity < ledger.Used:
		problem = fmt.Sprintf("this spec has room for %s, and they take %s", size(capacity), size(ledger.Used))
	default:
		return nil
	}
	var names []string
	for _, seat := range tx.Seats(rev.Ref) {
		names = append(names, seat.Model)
	}
	return fault.Permanent(fault.ModelsAttached, "%s holds %s, but %s; delete or move some first", rev.Ref.Name, someModels(names), problem)
}

func someModels(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	text := english.Plural(len(names), "attached model", "") + " (" + strings.Join(names[:min(len(names), maxNamed)], ", ")
	if len(names) > maxNamed {
		text += ", and more, which `slipway status` lists"
	}
	return text + ")"
}
