package revision

import (
	"github.com/slipway-ml/slipway/pkg/spec"
)

// AppDir is where a layered or Python build puts its context.
const AppDir = "/app"

// Build pins what decides an image, besides the platform and the base.
type Build struct {
	// Content is the digest of the context's paths, bytes, links and modes, wherever they came from.
	Content string `json:"content,omitempty"`
	// Origin names the version of a context that is no upload. It is empty if its origin has no versions.
	Origin string `json:"origin,omitempty"`
	// Images maps each image that a Dockerfile names to REPOSITORY@DIGEST.
	Images map[string]string `json:"images,omitempty"`
	// Args and Compression are the document's, over the operator's.
	Args        map[string]string `json:"args,omitempty"`
	Compression spec.Compression  `json:"compression,omitempty"`
	// Secrets holds their ids alone, since no value may be kept.
	Secrets []string `json:"secrets,omitempty"`
	// OnHost means that the local target runs the code in a virtual environment, and no image is built.
	OnHost bool `json:"onHost,omitempty"`
	// ForcedBy is the key of the request that forced the build.
	ForcedBy string `json:"forcedBy,omitempty"`
}

// Image is the result of the build stage.
type Image struct {
	// Ref is REPOSITORY@DIGEST. It is empty if Host is set.
	Ref string `json:"ref"`
	// BaseLayers counts the leading layers of the code image that came from the base of a layered build.
	BaseLayers int `json:"baseLayers,omitempty"`
	// Layered means that the last layer of the code image is the context of a layered build.
	Layered bool `json:"layered,omitempty"`
	// Code is the image without its baked models. It is empty if there are none.
	Code string `json:"code,omitempty"`
	// User is the one that the image's config names.
	User string `json:"user,omitempty"`
	Host *Host  `json:"host,omitempty"`
}

// Unbaked is the image of the code alone.
func (i Image) Unbaked() Image {
	if i.Code != "" {
		i.Ref, i.Code = i.Code, ""
	}
	return i
}

// CodeImage is the image of the revision's code, without baked models, or nil if it is yet to be built.
func (r *Revision) CodeImage() *Image {
	if r.Image != nil {
		return new(r.Image.Unbaked())
	}
	return r.Code
}

// Host is code that the local target runs with no image. Its directories lie under dataDir, and are relative to it.
type Host struct {
	// Root stands for an image's "/", and holds the context at WorkDir.
	Root    string `json:"root"`
	WorkDir string `json:"workDir"`
	// Venv is the virtual environment.
	Venv string `json:"venv"`
	// Command and Env stand for an image's entrypoint and variables.
	Command []string `json:"command,omitempty"`
	Env     []string `json:"env,omitempty"`
}

// BuildInputs covers all that decides the image of the code. Services of a namespace with equal inputs can share it.
func (r *Revision) BuildInputs() string {
	b := r.Document.Spec.Build
	if b == nil {
		return Hash(r.Pins.Image)
	}
	if b.External != "" {
		return Hash(r.Ref, b.External, r.Pins.Platform)
	}
	pins := r.Pins.Build
	pins.Origin, pins.ForcedBy = "", ""
	return Hash(r.Pins.Platform, r.Pins.Image, pins, b.Dockerfile, b.Target, b.Python, b.Bento != "", r.OwnRepository())
}

// OwnRepository is the one that the document names for its images, or "".
func (r *Revision) OwnRepository() string {
	if b := r.Document.Spec.Build; b != nil && b.Push != nil {
		return b.Push.Repository
	}
	return ""
}

// SameBuild reports whether the code image of one revision would do for the other.
func (r *Revision) SameBuild(other *Revision) bool { return r.buildKey() == other.buildKey() }

// SameImage is [Revision.SameBuild] for the image with its baked models.
func (r *Revision) SameImage(other *Revision) bool {
	baked := func(r *Revision) (key string) {
		for _, m := range r.Baked() {
			key = Hash(key, m, r.Pins.Models[m.Name])
		}
		return key
	}
	return r.SameBuild(other) && baked(r) == baked(other)
}

func (r *Revision) buildKey() string { return Hash(r.BuildInputs(), r.Pins.Build.ForcedBy) }
