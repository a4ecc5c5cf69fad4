package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/pkg/events"
)

var errModelFlag = errors.New("--model takes NAME=URI, such as weights=./model")

// removed is a field that a merge patch takes away.
type removed struct{}

func (removed) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// patch is the data of request-patched. Each value removes what it would clash with.
type patch struct {
	Spec specPatch `json:"spec"`
}

type specPatch struct {
	// Name is a component's.
	Name   string       `json:"name,omitempty"`
	Image  string       `json:"image,omitempty"`
	Build  *removed     `json:"build,omitempty"`
	Models []modelPatch `json:"models,omitempty"`
	// Model is an attached model's, which has nothing else.
	Model      *modelPatch `json:"model,omitempty"`
	Env        []envPatch  `json:"env,omitempty"`
	Components []specPatch `json:"components,omitempty"`
}

type modelPatch struct {
	Name     string  `json:"name,omitempty"`
	URI      string  `json:"uri"`
	External removed `json:"external"`
	SHA256   removed `json:"sha256"`
	Digest   removed `json:"digest"`
}

type envPatch struct {
	Name      string  `json:"name"`
	Value     string  `json:"value"`
	ValueFrom removed `json:"valueFrom"`
}

func newPatch(image string, models, env []string) (patch, error) {
	var p patch
	if image == "" && len(models)+len(env) == 0 {
		return p, errors.New("nothing to set: give --model, --image or --env")
	}
	if image != "" {
		p.Spec.Image, p.Spec.Build = image, &removed{}
	}
	for _, arg := range models {
		name, uri, hasName := strings.Cut(arg, "=")
		if !hasName || strings.Contains(name, "/") {
			name, uri, hasName = "", arg, false // a URI alone, whose query may have a "="
		}
		if uri == "" || name == "" && (hasName || len(models) > 1) {
			return p, errModelFlag
		}
		if slices.ContainsFunc(p.Spec.Models, func(m modelPatch) bool { return m.Name == name }) {
			return p, fmt.Errorf("--model names %s twice", name)
		}
		p.Spec.Models = append(p.Spec.Models, modelPatch{Name: name, URI: uri})
	}
	for _, arg := range env {
		name, value, ok := strings.Cut(arg, "=")
		if name == "" || !ok {
			return p, errors.New("--env takes K=V, such as LOG_LEVEL=debug")
		}
		if slices.ContainsFunc(p.Spec.Env, func(e envPatch) bool { return e.Name == name }) {
			return p, fmt.Errorf("--env names %s twice", name)
		}
		p.Spec.Env = append(p.Spec.Env, envPatch{Name: name, Value: value})
	}
	return p, nil
}

// suits refuses what the kind has no place for.
func (p patch) suits(ref events.Ref) error {
	switch s := p.Spec; {
	case ref.Kind == events.KindSizingRequest:
		return badInputf("%s is a sizing request; change its document, and apply that", ref.Name)
	case ref.Kind != events.KindAttachedModel:
		if len(s.Models) > 0 && s.Models[0].Name == "" {
			return badInputf("%w; a URI alone is for an attached model, and %s is none", errModelFlag, shown(ref))
		}
	case s.Image != "" || len(s.Env) > 0:
		return badInputf("%s is attached, so it has no image or environment; set those of its host", shown(ref))
	case len(s.Models) > 1:
		return badInputf("%s is one model; give --model once", shown(ref))
	}
	return nil
}
