package image

import (
	"archive/tar"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
)

const (
	labelModelDigest = "dev.slipway.model.digest"
	labelModelPath   = "dev.slipway.model.path"
	weightsHistory   = "slipway: weights"

	// maxLayers is about where Docker and older CRI-O stop.
	maxLayers = 120
)

// Weights describes the image of one model.
type Weights struct {
	Platform string
	// Path is the absolute directory in which the layers have the files, and Digest the model's.
	Path, Digest string
	Layers       []layer.Layer
}

// PushWeights writes the image of layers that the repository has already.
func PushWeights(ctx context.Context, client *registry.Client, repository string, w Weights) (pinnedRef string, err error) {
	platform, err := registry.ParsePlatform(w.Platform)
	if err != nil {
		return "", err
	}
	d := scratch(platform)
	d.config.Created = v1.Time{Time: layer.Epoch()}
	d.label(map[string]string{labelModelPath: w.Path, labelModelDigest: w.Digest})
	for _, l := range w.Layers {
		d.insert(0, weightsHistory, part{Layer: l})
	}
	return d.push(ctx, client, repository, nil)
}

// Baking describes the joining of code and weights.
type Baking struct {
	Namespace, Repository string
	Code                  revision.Image
	// Models each have the Image that the seeder pushed.
	Models []revision.Model
	// Log may be nil.
	Log func(string)
}

// Bake pushes an image that has the layers of the code and of the models. Within one registry it moves none of them.
func Bake(ctx context.Context, client *registry.Client, in Baking) (revision.Image, error) {
	code := in.Code.Unbaked()
	if len(in.Models) == 0 {
		return code, nil
	}
	d, err := draftOf(ctx, client, in.Namespace, code.Ref)
	if err != nil {
		return revision.Image{}, err
	}
	w, err := in.gather(ctx, client)
	if err != nil {
		return revision.Image{}, err
	}
	baked := code
	baked.Code = code.Ref
	if w.within(d) {
		logf(in.Log, "the image has these weights already")
		return baked, nil
	}
	if err := client.AdmitPush(in.Namespace, in.Repository); err != nil {
		return revision.Image{}, err
	}
	// A node keeps a layer only for as long as all below it stay the same.
	below, place := 0, "on top of the code"
	if code.Layered && len(d.parts) > 0 && w.clearOfCode() {
		below, place = 1, "below the code"
	}
	parts := w.over(len(d.parts) - below)
	if total := len(d.parts) + len(parts); total > maxLayers {
		return revision.Image{}, fault.Permanent(fault.LimitExceeded,
			"the code's %d layers and the weights' %d are more than the %d that container runtimes take: use a base with fewer layers, or delivery: image",
			len(d.parts), len(parts), maxLayers)
	}
	d.insert(below, weightsHistory, parts...)
	if baked.Ref, err = d.push(ctx, client, in.Repository, nil); err != nil {
		return revision.Image{}, err
	}
	logf(in.Log, "baked the weights in, %s: %s", place, baked.Ref)
	return baked, nil
}

// weights are the layers of all the models that are baked.
type weights struct {
	paths []string
	parts []part
	// clearing empties the paths, as a mount there would hide what the image has.
	clearing part
}

func (in Baking) gather(ctx context.Context, client *registry.Client) (w weights, err error) {
	var clearing []layer.Entry
	for _, m := range in.Models {
		if m.Image == "" {
			return w, fault.Permanent(fault.InternalError, "model %s has no image to bake; give all four processes the same version", m.Name)
		}
		d, err := draftOf(ctx, client, in.Namespace, m.Image)
		if err != nil {
			return w, fmt.Errorf("model %s: %w", m.Name, err)
		}
		dir := d.config.Config.Labels[labelModelPath]
		if !path.IsAbs(dir) || dir == "/" {
			return w, fault.Permanent(fault.InvalidImage, "model %s: %s is not an image of weights", m.Name, m.Image)
		}
		w.paths, w.parts = append(w.paths, dir), append(w.parts, d.parts...)
		clearing = append(clearing, layer.Under(dir[1:], []layer.Entry{{Path: layer.Opaque, Kind: tar.TypeReg}})...)
	}
	w.clearing, err = plainLayer(clearing)
	return w, err
}

// over returns what to put on so many layers.
func (w weights) over(layers int) []part {
	if layers == 0 {
		return w.parts
	}
	return slices.Concat([]part{w.clearing}, w.parts)
}

// clearOfCode reports whether no layer of a layered build can touch the models' files.
func (w weights) clearOfCode() bool {
	return !slices.ContainsFunc(w.paths, func(dir string) bool { return strings.HasPrefix(dir+"/", revision.AppDir+"/") })
}

// within reports whether an image has these weights as Bake leaves them, with nothing above that could change them.
func (w weights) within(d *draft) bool {
	endsWith := func(parts []part) bool {
		want := w.over(len(parts) - len(w.parts))
		return len(parts) >= len(want) &&
			slices.EqualFunc(parts[len(parts)-len(want):], want, func(a, b part) bool { return a.DiffID == b.DiffID })
	}
	history := d.config.History
	codeOnTop := len(d.parts) > 0 && len(history) > 0 && history[len(history)-1].CreatedBy == codeHistory
	return endsWith(d.parts) || codeOnTop && w.clearOfCode() && endsWith(d.parts[:len(d.parts)-1])
}

// Copy puts an image in another repository, under the same digest. Within one registry it moves no layer.
func Copy(ctx context.Context, client *registry.Client, namespace, pinnedRef, repository string) (string, error) {
	if err := client.AdmitPush(namespace, repository); err != nil {
		return "", err
	}
	_, digest, _ := strings.Cut(pinnedRef, "@")
	if digest == "" {
		return "", fault.Permanent(fault.InvalidImage, "the image %s is not pinned to a digest", pinnedRef)
	}
	copied := repository + "@" + digest
	if there, err := client.Exists(ctx, namespace, copied); err != nil {
		return "", err
	} else if there {
		return client.ForNodes(copied), nil
	}
	img, err := client.Image(ctx, namespace, pinnedRef)
	if err != nil {
		return "", err
	}
	return client.Push(ctx, repository, img, registry.PushOptions{Base: pinnedRef})
}
