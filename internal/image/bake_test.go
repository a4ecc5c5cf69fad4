package image

import (
	"archive/tar"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/containerd/stargz-snapshotter/estargz"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/image/layer"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// seeded pushes a model that has one empty file in dir.
func seeded(t *testing.T, reg *rt.Registry, dir, file string) revision.Model {
	repository := reg.Client.WeightsRepository("a")
	l := rt.Must(layer.Write(layer.Under(dir[1:], []layer.Entry{{Path: file, Kind: tar.TypeReg, Mode: 0o444}}), spec.CompressionNone,
		func(write func(io.Writer) error) (v1.Hash, int64, error) {
			return reg.Client.StreamBlob(t.Context(), repository, write)
		}))
	return revision.Model{Name: file, Image: rt.Must(PushWeights(t.Context(), reg.Client, repository, Weights{Path: dir, Layers: []layer.Layer{l}}))}
}

func bake(t *testing.T, reg *rt.Registry, code revision.Image, models ...revision.Model) revision.Image {
	return rt.Must(Bake(t.Context(), reg.Client, Baking{Namespace: "a", Repository: reg.Config.Address + "/a/app", Code: code, Models: models}))
}

// inspectImage reads an image with another client, whose validation takes only gzip.
func inspectImage(reg *rt.Registry, ref string) (*v1.Manifest, []string) {
	img := rt.Must(remote.Image(rt.Must(name.NewDigest(ref)), reg.Auth()))
	var history []string
	for _, h := range rt.Must(img.ConfigFile()).History {
		made, _ := strings.CutPrefix(h.CreatedBy, "slipway: ")
		history = append(history, made)
	}
	return rt.Must(img.Manifest()), history
}

func filesIn(t *testing.T, reg *rt.Registry, ref, dir string) (names []string) {
	root := rt.Must(Unpack(t.Context(), reg.Client, "a", revision.Image{Ref: ref}, t.TempDir())).Root
	for _, entry := range rt.Must(os.ReadDir(root + dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestWeightsLieBelowTheCodeAndAnEditPushesOneLayer(t *testing.T) {
	reg, dir := rt.Start(t), contextDir(t)
	base, model := pushBase(t, reg, "base", rt.Must(random.Image(64, 1))), seeded(t, reg, "/mnt/m", "w")
	build := func() revision.Image {
		in := layered(t, reg.Client, dir, base)
		reg.Requests()
		return bake(t, reg, rt.Must(Build(t.Context(), reg.Client, in)), model)
	}
	first := build()
	requests := reg.Requests()
	m, history := inspectImage(reg, first.Ref)
	if !slices.Equal(history[1:], []string{"weights", "weights", "code"}) || first.Code == "" || first.Unbaked().BaseLayers != 1 {
		t.Errorf("%+v has the history %q", first, history)
	}
	if weights := m.Layers[2].Digest.Hex; requests.Count("GET", weights)+requests.Count("PUT", weights) > 0 {
		t.Errorf("the weights were moved: %q", requests)
	}
	// The base has Docker's types, among which there is no plain tar.
	for _, mediaType := range []types.MediaType{m.MediaType, m.Config.MediaType, m.Layers[0].MediaType, m.Layers[2].MediaType, m.Layers[3].MediaType} {
		if !strings.Contains(string(mediaType), "oci") {
			t.Errorf("it has the type %s", mediaType)
		}
	}

	check(t, os.WriteFile(dir+"/lib/deep/é.py", []byte("print(2)"), 0o600))
	edited := build()
	if got := reg.Requests(); got.Count("PUT", "/blobs/") != 3 {
		t.Errorf("an edit made %q, want one layer and two configs", got)
	}
	if now, _ := inspectImage(reg, edited.Ref); !slices.EqualFunc(now.Layers[:3], m.Layers[:3], func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }) {
		t.Errorf("the layers below the code changed: %v", now.Layers)
	}
}

func TestBakedWeightsHideWhatWasAtTheirPath(t *testing.T) {
	reg := rt.Start(t)
	code := rt.Must(Build(t.Context(), reg.Client, layered(t, reg.Client, contextDir(t), "")))
	inCode := bake(t, reg, code, seeded(t, reg, "/app/lib", "w"))
	if got := filesIn(t, reg, inCode.Ref, "/app/lib"); !slices.Equal(got, []string{"w"}) {
		t.Errorf("the model's directory has %q", got)
	}
	// As a ready-made image, its last layer could hold anything.
	old := revision.Image{Ref: bake(t, reg, code, seeded(t, reg, "/m", "old")).Ref}
	renewed := bake(t, reg, old, seeded(t, reg, "/m", "new"))
	if _, history := inspectImage(reg, renewed.Ref); !slices.Equal(history, []string{"weights", "code", "weights", "weights"}) {
		t.Errorf("the history is %q", history)
	}
	if got := filesIn(t, reg, renewed.Ref, "/m"); !slices.Equal(got, []string{"new"}) {
		t.Errorf("the model's directory has %q", got)
	}
}

func TestAnImageThatHasTheWeightsIsKeptAsItIs(t *testing.T) {
	reg := rt.Start(t)
	for _, base := range []string{"", pushBase(t, reg, "base", rt.Must(random.Image(64, 1)))} {
		code := rt.Must(Build(t.Context(), reg.Client, layered(t, reg.Client, contextDir(t), base)))
		for _, dir := range []string{"/m", "/app/m"} {
			models := []revision.Model{seeded(t, reg, dir, "w"), seeded(t, reg, "/other", "o")}
			exported := revision.Image{Ref: bake(t, reg, code, models...).Ref}
			reg.Requests()
			if again, got := bake(t, reg, exported, models...), reg.Requests(); again.Ref != exported.Ref || got.Count("PUT")+got.Count("POST") > 0 {
				t.Errorf("%s on %q became %s, with %q", dir, base, again.Ref, got)
			}
			if dir == "/m" {
				continue
			}
			// Code on top of them may have replaced files.
			derived := revision.Image{Ref: rt.Must(Build(t.Context(), reg.Client, layered(t, reg.Client, contextDir(t), exported.Ref))).Ref}
			if bake(t, reg, derived, models...).Ref == derived.Ref {
				t.Errorf("%s on %q: weights under later code were trusted", dir, base)
			}
		}
	}
}

func TestBakeRefusesMoreLayersThanRuntimesTake(t *testing.T) {
	reg := rt.Start(t)
	code := rt.Must(Build(t.Context(), reg.Client, layered(t, reg.Client, contextDir(t), "")))
	_, err := Bake(t.Context(), reg.Client, Baking{
		Namespace: "a", Repository: reg.Config.Address + "/a/app", Code: code, Models: slices.Repeat([]revision.Model{seeded(t, reg, "/m", "w")}, maxLayers),
	})
	rt.WantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "delivery: image")
}

func TestCopyKeepsTheDigest(t *testing.T) {
	reg, other := rt.Start(t), rt.Start(t)
	other.Intercept(other.Public)
	built := rt.Must(Build(t.Context(), reg.Client, layered(t, reg.Client, contextDir(t), "")))
	for repository, blobs := range map[string]int{reg.Config.Address + "/a/copy": 1, other.Config.Address + "/team/copy": 2} {
		client := reg.Client.As(registry.Logins{Push: repository})
		for _, sent := range []int{blobs, 0} {
			reg.Requests()
			other.Requests()
			copied := rt.Must(Copy(t.Context(), client, "a", built.Ref, repository))
			if got := append(reg.Requests(), other.Requests()...); copied != repository+digestPart(built.Ref) || got.Count("PUT", "/blobs/") != sent {
				t.Errorf("%s took %q, want %d blobs sent", copied, got, sent)
			}
		}
	}
}

func TestEstargzMakesADockerBaseOCI(t *testing.T) {
	reg := rt.Start(t)
	in := layered(t, reg.Client, contextDir(t), pushBase(t, reg, "base", rt.Must(random.Image(64, 1))))
	in.Compression = spec.CompressionEstargz
	built := rt.Must(Build(t.Context(), reg.Client, in))
	m := rt.Must(pull(t, reg, built.Ref).Manifest())
	if m.MediaType != types.OCIManifestSchema1 || m.Layers[0].MediaType != types.OCILayer || m.Layers[1].Annotations[estargz.TOCJSONDigestAnnotation] == "" {
		t.Errorf("the manifest is %+v", m)
	}
	if got := filesIn(t, reg, built.Ref, "/app"); len(got) != 4 {
		t.Errorf("/app has %q", got)
	}
}
