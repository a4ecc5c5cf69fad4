package documents

import (
	"slices"
	"strconv"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// sizingLocals lists the local paths of a SizingRequest's model and service.
func (d Document) sizingLocals() (locals []Local) {
	s := d.Sizing.BaseService().Spec
	if b := s.Build; b != nil && spec.IsLocalPath(b.Context) {
		locals = append(locals, Local{Path: d.resolve(b.Context), Build: b, field: d.field("spec", "service", "build", "context")})
	}
	for i, m := range s.Models {
		field := d.field("spec", "model", "uri")
		if i > 0 {
			field = d.field("spec", "service", "models", strconv.Itoa(i-1), "uri")
		}
		if spec.IsLocalPath(m.URI) {
			locals = append(locals, Local{Path: d.resolve(m.URI), Model: &m, field: field})
		}
	}
	return locals
}

func pointSizing(q *spec.SizingRequest, l Local, uri string) {
	switch s := &q.Spec.Service; {
	case l.Build != nil:
		s.Build = new(*s.Build)
		s.Build.Context = uri
	case l.Model.Name == q.WithDefaults().Model.Name:
		q.Spec.Model.URI = uri
	default:
		s.Models = slices.Clone(s.Models)
		modelNamed(s.Models, l.Model.Name).URI = uri
	}
}
