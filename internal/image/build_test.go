package image

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/events"
)

const sourceLabel = "org.opencontainers.image.source"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contextDir(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.MkdirAll(dir+"/lib/deep", 0o700))
	check(t, os.WriteFile(dir+"/lib/deep/é.py", []byte("print(1)"), 0o600))
	check(t, os.WriteFile(dir+"/server", []byte("#!/bin/sh"), 0o700))
	check(t, os.WriteFile(dir+"/empty", nil, 0o600))
	check(t, os.Symlink("server", dir+"/run"))
	return dir
}

// layered uploads dir, and describes its build.
func layered(t testing.TB, client *registry.Client, dir, base string) Layered {
	artifacts := client.Artifacts("a")
	uri := rt.Must(rt.Must(upload.Rules{}.Scan(dir, dir, config.Limits{})).Send(t.Context(), artifacts, nil))
	src := uploaded.New(artifacts)
	return Layered{
		Namespace: "a", Repository: client.Repository(events.ModelService("a", "app")), Base: base, Platform: "linux/arm64",
		Context: snapshot.OfUpload(rt.Must(src.Resolve(t.Context(), uri)), src), Labels: map[string]string{sourceLabel: uri},
	}
}

// pull reads an image with another client, and checks all its digests.
func pull(t *testing.T, reg *rt.Registry, ref string) v1.Image {
	t.Helper()
	img := rt.Must(remote.Image(rt.Must(name.NewDigest(ref)), reg.Auth()))
	check(t, validate.Image(img))
	return img
}

func pushBase(t *testing.T, reg *rt.Registry, path string, img v1.Image) (pinned string) {
	reg.Push(t, path, img)
	return reg.Config.Address + "/" + path + "@" + rt.Must(img.Digest()).String()
}

func members(t *testing.T, l v1.Layer) []string {
	body := rt.Must(l.Uncompressed())
	defer body.Close()
	var lines []string
	for archive := tar.NewReader(body); ; {
		h, err := archive.Next()
		if err == io.EOF {
			return lines
		}
		check(t, err)
		if h.Uid != 0 || h.Gid != 0 || h.ModTime.Unix() != 0 {
			t.Errorf("%s has an owner or a time: %+v", h.Name, h)
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%o %s %s", h.Mode, h.Name, h.Linkname)))
	}
}

func digestPart(ref string) string { return ref[strings.Index(ref, "@"):] }

func TestBuildOnScratch(t *testing.T) {
	reg := rt.Start(t)
	in := layered(t, reg.Client, contextDir(t), "")
	var done, total int64
	in.Progress = func(d, of int64) { done, total = d, of }
	built := rt.Must(Build(t.Context(), reg.Client, in))
	if built.BaseLayers != 0 || done != total || total <= in.Context.Listing.Bytes() {
		t.Errorf("%+v after %d of %d bytes", built, done, total)
	}
	img := pull(t, reg, built.Ref)
	want := []string{"755 app/", "644 app/empty", "755 app/lib/", "755 app/lib/deep/", "644 app/lib/deep/é.py", "777 app/run server", "755 app/server"}
	if got := members(t, rt.Must(img.Layers())[0]); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	file := rt.Must(img.ConfigFile())
	if file.Architecture != "arm64" || file.Config.WorkingDir != "/app" || file.Config.Labels[sourceLabel] != in.Labels[sourceLabel] {
		t.Errorf("config %+v", file)
	}
	unpacked := rt.Must(Unpack(t.Context(), reg.Client, "a", built, t.TempDir()))
	if got := rt.Must(os.ReadFile(unpacked.Root + "/app/run")); string(got) != "#!/bin/sh" {
		t.Errorf("unpacked %q", got)
	}
}

func TestBuildOnBase(t *testing.T) {
	reg := rt.Start(t)
	oci := rt.Must(scratch(v1.Platform{OS: "linux", Architecture: "amd64"}).image())
	oci = rt.Must(mutate.AppendLayers(oci, rt.Must(random.Layer(64, types.OCILayer)), rt.Must(random.Layer(64, types.OCILayer))))
	for family, base := range map[string]v1.Image{"oci": oci, "docker": rt.Must(random.Image(64, 2))} {
		base = rt.Must(mutate.Config(base, v1.Config{User: "1000", Env: []string{"A=b"}, Entrypoint: []string{"python"}}))
		in := layered(t, reg.Client, contextDir(t), pushBase(t, reg, family, base))
		in.Repository += "-" + family
		reg.Requests()
		built := rt.Must(Build(t.Context(), reg.Client, in))
		if got := reg.Requests(); got.Count("PUT", "/blobs/") != 2 || got.Count("GET", "/v2/"+family+"/blobs/") != 1 {
			t.Errorf("%s: the base's layers were not mounted: %q", family, got)
		}
		img := pull(t, reg, built.Ref)
		m, file := rt.Must(img.Manifest()), rt.Must(img.ConfigFile())
		for _, mediaType := range []types.MediaType{m.MediaType, m.Config.MediaType, m.Layers[2].MediaType} {
			if !strings.Contains(string(mediaType), family) {
				t.Errorf("%s in a %s image", mediaType, family)
			}
		}
		c := file.Config
		if built.BaseLayers != 2 || len(file.History) != 3 || c.User != "1000" || c.Env[0] != "A=b" || c.Entrypoint[0] != "python" ||
			c.Labels["org.opencontainers.image.base.name"]+"@"+c.Labels["org.opencontainers.image.base.digest"] != in.Base {
			t.Errorf("%s: %+v has config %+v", family, built, file)
		}

		in.Context = snapshot.Tree{}
		built = rt.Must(Build(t.Context(), reg.Client, in))
		if n := len(rt.Must(pull(t, reg, built.Ref).Layers())); n != 2 {
			t.Errorf("%s: an empty context made %d layers", family, n)
		}
		root := rt.Must(Unpack(t.Context(), reg.Client, "a", built, t.TempDir())).Root
		if got := describeTree(t, root); got != "app/" {
			t.Errorf("%s: unpacked %s", family, got)
		}
	}
}

func TestBaseElsewhereIsCopiedAndNeverMounted(t *testing.T) {
	reg, other := rt.Start(t), rt.Start(t)
	other.Intercept(other.Public)
	in := layered(t, reg.Client, contextDir(t), pushBase(t, other, "team-b/app", rt.Must(random.Image(64, 2))))

	layer := rt.Must(rt.Must(reg.Client.Image(t.Context(), "a", in.Base)).Manifest()).Layers[0].Digest.Hex
	other.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, layer) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		other.Public(w, r, next)
	})
	_, err := Build(t.Context(), reg.Client, in)
	rt.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, other.Config.Address)

	other.Intercept(other.Public)
	pull(t, reg, rt.Must(Build(t.Context(), reg.Client, in)).Ref)
	if got := reg.Requests(); got.Count("mount=") > 0 {
		t.Errorf("another registry's path was mounted from: %q", got)
	}
}

func TestOnlyWhatChangedIsPushed(t *testing.T) {
	reg := rt.Start(t)
	dir, base := contextDir(t), pushBase(t, reg, "base", rt.Must(random.Image(64, 2)))
	build := func() (string, rt.Requests) {
		in := layered(t, reg.Client, dir, base)
		reg.Requests()
		return rt.Must(Build(t.Context(), reg.Client, in)).Ref, reg.Requests()
	}
	first, _ := build()
	check(t, os.Chtimes(dir+"/server", time.Unix(9, 0), time.Unix(9, 0)))
	if again, requests := build(); again != first || requests.Count("PUT")+requests.Count("POST") > 0 {
		t.Errorf("a new mtime made %s with %q", again, requests)
	}
	check(t, os.WriteFile(dir+"/lib/deep/é.py", []byte("print(2)"), 0o600))
	if edited, requests := build(); edited == first || requests.Count("POST") != 2 {
		t.Errorf("an edit made %s with %q, want one layer and a config", edited, requests)
	}
}

func TestImmutableTags(t *testing.T) {
	reg := rt.Start(t)
	in := layered(t, reg.Client, contextDir(t), "")
	var written sync.Map
	dying, die := context.WithCancel(t.Context())
	reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/manifests/") {
			if _, again := written.LoadOrStore(r.URL.Path, true); again {
				http.Error(w, "the tag is immutable", http.StatusBadRequest)
				return
			}
			// The manifest is stored, and the builder never hears of it.
			next.ServeHTTP(httptest.NewRecorder(), r)
			die()
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	if _, err := Build(dying, reg.Client, in); err == nil {
		t.Fatal("the first builder was meant to die")
	}
	built := rt.Must(Build(t.Context(), rt.NewClient(t, reg.Config), in))
	tags := rt.Must(remote.List(rt.Must(name.NewRepository(in.Repository)), reg.Auth()))
	if len(tags) != 1 || "@sha256:"+strings.TrimPrefix(tags[0], "image-") != digestPart(built.Ref) {
		t.Errorf("%s has tags %v", built.Ref, tags)
	}

	// A builder that lives sends the manifest again, and is refused.
	in.Platform = "linux/amd64"
	pull(t, reg, rt.Must(Build(t.Context(), reg.Client, in)).Ref)
}

// generatedBuild has a context of one file, whose bytes come from open.
func generatedBuild(repository string, open func() io.Reader) Layered {
	sum := sha256.New()
	size := rt.Must(io.Copy(sum, open()))
	listing := source.Listing{Files: []source.File{{Path: "f", Size: size, Checksum: fmt.Sprintf("sha256:%x", sum.Sum(nil))}}}
	return Layered{Namespace: "a", Repository: repository, Context: snapshot.New(listing, func(context.Context, source.File) (io.ReadCloser, error) {
		return io.NopCloser(open()), nil
	})}
}

func noise(size int64) func() io.Reader {
	return func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
}

func TestDigestFollowsTheBytesAlone(t *testing.T) {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintln(&text, "line", i*i)
	}
	build := func(reg *rt.Registry, open func() io.Reader) string {
		ref := rt.Must(Build(t.Context(), reg.Client, generatedBuild(reg.Config.Address+"/a/app", open))).Ref
		pull(t, reg, ref)
		return digestPart(ref)
	}
	reg := rt.Start(t)
	first := build(reg, func() io.Reader { return strings.NewReader(text.String()) })
	if build(reg, func() io.Reader { return strings.NewReader(text.String() + "!") }) == first {
		t.Error("other bytes at the same URI made the same image")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if build(rt.Start(t), func() io.Reader { return iotest.HalfReader(strings.NewReader(text.String())) }) != first {
		t.Error("the registry, the number of cores or the size of reads changed the digest")
	}
}

func TestLargeLayerTakesFlatMemory(t *testing.T) {
	const size = 96 << 20
	reg := rt.Start(t)
	in := generatedBuild(reg.Config.Address+"/a/app", noise(size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rt.Must(Build(t.Context(), reg.Client, in))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/4 {
		t.Errorf("a layer of %d bytes allocated %d", size, allocated)
	}
}

func TestBuildRefusals(t *testing.T) {
	reg := rt.Start(t)
	for name, c := range map[string]struct {
		change func(*Layered)
		reason fault.Reason
	}{
		"wrong checksum":       {func(in *Layered) { in.Context.Listing.Files[1].Offset++ }, fault.ChecksumMismatch},
		"wrong size":           {func(in *Layered) { in.Context.Listing.Files[1].Size-- }, fault.ChecksumMismatch},
		"wrong empty file":     {func(in *Layered) { in.Context.Listing.Files[1].Size = 0 }, fault.ChecksumMismatch},
		"path outside /app":    {func(in *Layered) { in.Context.Listing.Files[0].Path = "../x" }, fault.InvalidSource},
		"whiteout":             {func(in *Layered) { in.Context.Listing.Files[0].Path = ".wh.x" }, fault.InvalidSource},
		"nothing at all":       {func(in *Layered) { in.Context.Listing.Files = nil }, fault.InvalidSource},
		"another's base":       {func(in *Layered) { in.Base = reg.Config.Address + "/b/app" }, fault.Forbidden},
		"another's repository": {func(in *Layered) { in.Repository = reg.Config.Address + "/b/app" }, fault.Forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			in := layered(t, reg.Client, contextDir(t), "")
			c.change(&in)
			reg.Requests()
			_, err := Build(t.Context(), reg.Client, in)
			rt.WantFault(t, err, fault.KindPermanent, c.reason)
			if got := reg.Requests(); got.Count("PUT") > 0 {
				t.Errorf("pushed %q", got)
			}
		})
	}
}
