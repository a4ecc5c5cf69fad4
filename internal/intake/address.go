package intake

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// claim is what one part of an event says that the event is about.
type claim struct {
	by  string
	ref events.Ref
}

// address settles Ref from the NATS subject, the event's subject and the document, which must agree.
func (in *Event) address(natsSubject, subject string) error {
	var claims []claim
	if natsSubject != "" {
		ref, name, err := events.ParseSubject(natsSubject)
		if err != nil {
			return fault.Permanent(fault.InvalidEvent, "%w", err)
		}
		if name != in.Name {
			return fault.Permanent(fault.SubjectMismatch, "the NATS subject ends in %s, but the event's type is %s; make them agree", name, in.Name.Type())
		}
		claims = append(claims, claim{"the NATS subject", ref})
	}
	if subject != "" {
		ref, err := events.ParseRef(subject)
		if err != nil {
			return fault.Permanent(fault.InvalidEvent, "the event's subject is wrong: %w", err)
		}
		claims = append(claims, claim{"the event's subject", ref})
	}
	addressed := len(claims) > 0
	if in.Name == events.RequestCreated || in.Name == events.RequestPatched {
		kind, meta := spec.Peek(in.Data)
		claims = append(claims, claim{"the document", events.Ref{Namespace: meta.Namespace, Kind: strings.ToLower(kind), Name: meta.Name}})
	}
	in.Ref = events.Ref{}
	for _, c := range claims {
		in.Ref = overlay(in.Ref, c.ref)
		if overlay(c.ref, in.Ref) != in.Ref {
			return fault.Permanent(fault.SubjectMismatch, "%s names %s, but %s names %s; make them agree",
				claims[0].by, in.Ref, c.by, overlay(c.ref, in.Ref))
		}
	}
	in.Ref = overlay(in.Ref, events.ModelService("default", ""))
	err := in.Ref.Validate()
	if err == nil && slices.Contains(spec.Kinds(), spec.CanonicalKind(in.Ref.Kind)) {
		return nil
	}
	if !addressed && in.Name == events.RequestCreated {
		// The document was all there was to go by, and its own errors say more.
		if _, err := spec.ParseDocuments(in.Data, spec.Options{MaxBytes: -1, MaxModels: -1, MaxComponents: -1}); err != nil {
			return fault.Permanent(fault.InvalidDocument, "%w", err)
		}
	}
	switch {
	case in.Ref.Name == "":
		return fault.Permanent(fault.InvalidEvent, "the event names no service; set its subject to <namespace>/modelservice/<name>")
	case err != nil:
		return fault.Permanent(fault.InvalidEvent, "%w", err)
	}
	return fault.Permanent(fault.InvalidEvent, "there is no kind %q; use %s, %s or %s", in.Ref.Kind, events.KindModelService, events.KindAttachedModel, events.KindSizingRequest)
}

// overlay fills the empty parts of ref from fallback.
func overlay(ref, fallback events.Ref) events.Ref {
	return events.Ref{
		Namespace: cmp.Or(ref.Namespace, fallback.Namespace),
		Kind:      cmp.Or(ref.Kind, fallback.Kind),
		Name:      cmp.Or(ref.Name, fallback.Name),
	}
}

// ReplyTo is where the rejection of a message on a NATS subject goes: beside
// it, with "_" for each part that is missing or cannot be published to.
func ReplyTo(natsSubject string) events.Ref {
	tokens := strings.Split(natsSubject, ".")
	token := func(i int) string {
		if i >= len(tokens) || tokens[i] == "" || len(tokens[i]) > 255 || strings.ContainsAny(tokens[i], "*>") {
			return "_"
		}
		return strings.ToValidUTF8(tokens[i], "_")
	}
	return events.Ref{Namespace: token(1), Kind: token(2), Name: token(3)}
}
