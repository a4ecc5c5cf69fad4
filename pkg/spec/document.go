package spec

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Document is a document of any kind. One field is set; later releases may add more.
type Document struct {
	Service  *ModelService
	Attached *AttachedModel
	Sizing   *SizingRequest
}

// Kinds lists the kinds of document.
func Kinds() []string { return []string{KindModelService, KindAttachedModel, KindSizingRequest} }

// CanonicalKind spells a kind, given in any case, as a document does. One that it does not know comes back as it is.
func CanonicalKind(kind string) string {
	for _, known := range Kinds() {
		if strings.EqualFold(known, kind) {
			return known
		}
	}
	return kind
}

// Kind is spelled as in the document.
func (d Document) Kind() string {
	switch {
	case d.Attached != nil:
		return KindAttachedModel
	case d.Sizing != nil:
		return KindSizingRequest
	}
	return KindModelService
}

// Metadata points into the document.
func (d Document) Metadata() *Metadata {
	switch {
	case d.Attached != nil:
		return &d.Attached.Metadata
	case d.Sizing != nil:
		return &d.Sizing.Metadata
	}
	return &d.Service.Metadata
}

// Clone returns a copy whose own fields can be set. Its lists and maps are shared.
func (d Document) Clone() Document {
	switch {
	case d.Attached != nil:
		return Document{Attached: new(*d.Attached)}
	case d.Sizing != nil:
		return Document{Sizing: new(*d.Sizing)}
	}
	return Document{Service: new(*d.Service)}
}

// MarshalJSON writes the document itself.
func (d Document) MarshalJSON() ([]byte, error) {
	switch {
	case d.Attached != nil:
		return json.Marshal(d.Attached)
	case d.Sizing != nil:
		return json.Marshal(d.Sizing)
	}
	return json.Marshal(d.Service)
}

// UnmarshalJSON goes by the kind, and checks nothing else; see [ParseDocuments].
func (d *Document) UnmarshalJSON(data []byte) error {
	var head struct{ Kind string }
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	switch *d = (Document{}); head.Kind {
	case KindModelService:
		return json.Unmarshal(data, &d.Service)
	case KindAttachedModel:
		return json.Unmarshal(data, &d.Attached)
	case KindSizingRequest:
		return json.Unmarshal(data, &d.Sizing)
	}
	return fmt.Errorf("there is no kind %q", clip(head.Kind))
}
