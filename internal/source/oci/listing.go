package oci

import (
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	// imageRoot is where KServe's model images keep their files.
	imageRoot = "models"

	packPrefix     = "application/vnd.cncf.model."
	pathAnnotation = "org.cncf.model.filepath"
)

func list(m registry.Manifest) (source.Listing, error) {
	var root string
	switch {
	case strings.HasPrefix(m.ArtifactType, packPrefix), strings.HasPrefix(string(m.Config.MediaType), packPrefix):
	case m.Config.MediaType.IsConfig():
		root = imageRoot
	default:
		return source.Listing{}, fault.Permanent(fault.InvalidSource,
			"its config has the type %.100q; give an image that has /%s, or a ModelPack artifact", m.Config.MediaType, imageRoot)
	}
	listing := source.Listing{Commit: m.Digest}
	for i, layer := range m.Layers {
		f, err := describe(layer, i)
		if err != nil {
			return source.Listing{}, err
		}
		if f.Layer {
			listing.Layers = &source.Layers{Root: root}
		}
		listing.Files = append(listing.Files, f)
	}
	if len(listing.Files) == 0 {
		return source.Listing{}, fault.Permanent(fault.SourceNotFound, "it has no layers, so no files; check the tag")
	}
	listing = listing.Sorted()
	return listing, listing.Validate()
}

func describe(layer v1.Descriptor, index int) (source.File, error) {
	f := source.File{Size: layer.Size, Checksum: layer.Digest.String(), Retained: true}
	mediaType := string(layer.MediaType)
	var form string
	if strings.HasPrefix(mediaType, packPrefix) {
		_, form, _ = strings.Cut(mediaType, ".v1.")
	}
	switch {
	case form == "raw":
		f.Path = strings.TrimPrefix(layer.Annotations[pathAnnotation], "./")
		if !source.ValidPath(f.Path) {
			return f, fault.Permanent(fault.InvalidSource, "layer %d has %.200q as its %s, which is not a clean, relative path", index+1, f.Path, pathAnnotation)
		}
	case form == "tar", form == "tar+gzip", form == "tar+zstd", layer.MediaType.IsLayer():
		// The order of the paths is the order of the layers.
		f.Path, f.Layer = fmt.Sprintf(".layers/%05d", index+1), true
	default:
		return f, fault.Permanent(fault.InvalidSource, "layer %d has the type %.100q, which is neither a tar nor a raw ModelPack file", index+1, mediaType)
	}
	return f, nil
}
