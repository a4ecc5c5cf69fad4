package weights

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/oci"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

var shard = sourcetest.Bytes(1, largeBytes+1)

func sample() files {
	return files{"a.bin": shard[1:], "deep/b.bin": shard, "config.json": []byte("{}"), "deep/er/empty": nil}
}

func TestAnImageReadsBackInEveryCompression(t *testing.T) {
	y := newYard(t, sample())
	delete(y.files, "a.bin")
	reader := transfer.Engine{Source: oci.New(netguard.Open().Transport(), source.Credentials{}, y.Client, "a")}
	for compression, mediaType := range map[spec.Compression]types.MediaType{
		spec.CompressionNone: types.OCIUncompressedLayer, spec.CompressionGzip: types.OCILayer,
		spec.CompressionZstd: types.OCILayerZStd, spec.CompressionEstargz: types.OCILayer,
	} {
		y.Form.Compression = compression
		packed := y.pack(y.files.request(byVersion))
		if packed.Digest != y.files.digest() || packed.Files != 3 || packed.FetchedBytes != packed.Bytes || packed.Verified != events.VerifiedSize {
			t.Errorf("%s: %+v", compression, packed)
		}
		if layers := rt.Must(y.pull(packed.Image).Manifest()).Layers; len(layers) != 2 || layers[0].MediaType != mediaType {
			t.Errorf("%s: the layers are %+v", compression, layers)
		}
		uri := "oci://" + packed.Image
		back, err := reader.Fetch(t.Context(), transfer.Request{URI: uri, Listing: rt.Must(reader.Resolve(t.Context(), uri))}, t.TempDir(), nil)
		if err != nil || back.Digest != packed.Digest {
			t.Errorf("%s: read back %+v (%v)", compression, back, err)
		}
	}
}

func TestLayersNameNothingAboveTheirDirectory(t *testing.T) {
	y := newYard(t, sample())
	y.Form.Dir = "/home/user/m"
	packed := y.pack(y.files.request(byContent))
	var got []string
	for _, l := range rt.Must(y.pull(packed.Image).Layers()) {
		got = append(got, strings.ReplaceAll(strings.Join(members(l), ", "), "home/user/", ""))
	}
	want := []string{"755 m/, 444 m/a.bin", "755 m/, 755 m/deep/, 444 m/deep/b.bin", "755 m/, 444 m/config.json, 755 m/deep/, 755 m/deep/er/, 444 m/deep/er/empty"}
	if !slices.Equal(got, want) || packed.Verified != events.VerifiedChecksum {
		t.Errorf("%+v has %q", packed, got)
	}
}

func TestOnlyWhatChangedMoves(t *testing.T) {
	y := newYard(t, sample())
	for i := range inlineSums + 1 {
		y.files[fmt.Sprint("small/", i)] = []byte{byte(i)}
	}
	first := y.pack(y.files.request(byVersion))
	y.forgetMoves()
	if again := y.pack(y.files.request(byVersion)); again.Image != first.Image || again.FetchedBytes != 0 || len(y.reg.Requests()) > 2 {
		t.Errorf("the same pins gave %+v, or cost more than a login and a request", again)
	}
	if elsewhere := y.pack(y.files.request(byContent)); elsewhere.Image != first.Image || elsewhere.Verified != events.VerifiedChecksum {
		t.Errorf("the same bytes from another origin gave %+v", elsewhere)
	}
	y.moved(0)

	y.files["a.bin"] = shard[:largeBytes]
	if changed := y.pack(y.files.request(byVersion)); changed.Digest != y.files.digest() {
		t.Errorf("got %+v", changed)
	}
	y.moved(1, "a.bin")

	// Another repository of the namespace mounts them, and another namespace shares nothing.
	y.Repository = y.Client.Repository(events.ModelService("a", "own"))
	y.pack(y.files.request(byVersion))
	y.moved(0)
	y.Packer = packerFor(y.Client, "b", y.store.Layers("b"))
	y.pack(files{"a.bin": y.files["a.bin"]}.request(byContent))
	y.moved(1, "a.bin")
}

func TestFilesPinnedBySizeAloneAreNeverRemembered(t *testing.T) {
	y := newYard(t, files{"m": []byte("one")})
	y.pack(y.files.request(bySize))
	y.files["m"] = []byte("two")
	if packed := y.pack(y.files.request(bySize)); packed.Digest != y.files.digest() {
		t.Errorf("got %+v", packed)
	}
}

func TestWorkersThatWantTheSameLayerSendItOnce(t *testing.T) {
	y := newYard(t, files{"a.bin": shard})
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			if _, err := y.try(y.files.request(byContent)); err != nil {
				t.Error(err)
			}
		})
	}
	workers.Wait()
	y.moved(1, "a.bin")
}

func TestAFailedRunLeavesItsFinishedLayersToTheNext(t *testing.T) {
	y := newYard(t, files{"a.bin": shard, "b.bin": shard})
	req := y.files.request(byContent)
	y.before = func(ctx context.Context, f source.File) error {
		for f.Path == "b.bin" && ctx.Err() == nil {
			if known, _ := y.Known(ctx, req); len(known) > 0 {
				return fault.Permanent(fault.SourceDenied, "no")
			}
		}
		return nil
	}
	_, err := y.try(req)
	rt.WantFault(t, err, fault.KindPermanent, fault.SourceDenied)
	y.before = nil
	y.forgetMoves()
	// A pod gets what is known as its briefing.
	y.Memory = Briefing{Known: rt.Must(y.Known(t.Context(), req))}
	y.pack(req)
	y.moved(1, "b.bin")
}

func TestOnlyNotFoundMeansThatTheRegistryLostALayer(t *testing.T) {
	y := newYard(t, files{"m": []byte("one")})
	req := y.files.request(byContent)
	first := y.pack(req)
	y.forgetMoves()
	answer := func(status int) {
		y.reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch {
			case r.Method == http.MethodHead && strings.Contains(r.URL.Path, "/manifests/"):
				w.WriteHeader(http.StatusNotFound)
			case r.Method == http.MethodHead:
				w.WriteHeader(status)
			case r.Method == http.MethodPatch:
				y.reg.Intercept(nil)
				fallthrough
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
	answer(http.StatusForbidden)
	_, err := y.try(req)
	rt.WantFault(t, err, fault.KindPermanent, fault.RegistryDenied)
	y.moved(0)
	answer(http.StatusNotFound)
	if again := y.pack(req); again.Image != first.Image {
		t.Errorf("got %+v", again)
	}
	y.moved(1, "m")
}

func TestAWrongByteIsNeverCommitted(t *testing.T) {
	y := newYard(t, files{"m": []byte("right")})
	pinned, withSHA256 := y.files.request(byContent), y.files.request(byVersion)
	right := pinned.Listing.Files[0].Checksum
	withSHA256.SHA256, y.files["m"] = right, []byte("wrong")
	for _, compression := range []spec.Compression{spec.CompressionNone, spec.CompressionEstargz} {
		for _, req := range []transfer.Request{pinned, withSHA256} {
			y.Form.Compression = compression
			_, err := y.try(req)
			rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, right, verify.Digest(y.files["m"]), "3 downloads")
			if got := y.reg.Requests(); got.Count("PUT") > 0 || got.Count("DELETE") < 3 {
				t.Errorf("the registry got %q", got)
			}
		}
	}
	// Nor does a remembered layer get past sha256.
	y.pack(transfer.Request{URI: withSHA256.URI, Listing: withSHA256.Listing})
	_, err := y.try(withSHA256)
	rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
}

func TestAWrongDigestWritesNoManifestAndIsNotRemembered(t *testing.T) {
	y := newYard(t, files{"m": []byte("right")})
	req := y.files.request(byVersion)
	req.Digest, y.files["m"] = y.files.digest(), []byte("wrong")
	_, err := y.try(req)
	rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, req.Digest, y.files.digest())
	if got := y.reg.Requests(); got.Count("PUT", "/manifests/") > 0 {
		t.Errorf("the registry got %q", got)
	}
	y.files["m"] = []byte("right")
	if packed := y.pack(req); packed.Verified != events.VerifiedChecksum {
		t.Errorf("got %+v", packed)
	}
}

func TestARegistryThatFailsMidwayIsBlamed(t *testing.T) {
	y := newYard(t, files{"a.bin": shard})
	for _, fail := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		y.reg.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method != http.MethodPatch {
				next.ServeHTTP(w, r)
				return
			}
			_, _ = io.CopyN(io.Discard, r.Body, 1<<20)
			fail(w)
		})
		_, err := y.try(y.files.request(byContent))
		rt.WantFault(t, err, fault.KindTransient, fault.RegistryUnavailable)
	}
}

func tarOf(name string, content []byte) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	_ = w.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o600})
	_, _ = w.Write(content)
	_ = w.Close()
	return archive.Bytes()
}

func TestAnArchiveIsUnpackedOnce(t *testing.T) {
	y := newYard(t, files{"m.tar": tarOf("m", []byte("one"))})
	req := y.files.request(byVersion)
	req.Unpack = true
	for _, want := range [][]string{{"m.tar"}, nil} {
		if packed := y.pack(req); packed.Digest != (files{"m": []byte("one")}).digest() || packed.Verified != events.VerifiedSize {
			t.Errorf("got %+v", packed)
		}
		y.moved(len(want), want...)
	}
}

func TestWhiteoutNamesAreRefused(t *testing.T) {
	y := newYard(t, files{"dir/.wh.m": nil, "m.tar": tarOf(".wh.m", nil)})
	archive := files{"m.tar": y.files["m.tar"]}.request(byContent)
	archive.Unpack = true
	for _, req := range []transfer.Request{y.files.request(byContent), archive} {
		_, err := y.try(req)
		rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, ".wh.m", "another delivery")
	}
}

// zeros is a source of files that are all zeros.
type zeros struct {
	source.Source
	read atomic.Int64
}

func (z *zeros) Read(p []byte) (int, error) {
	clear(p)
	z.read.Add(int64(len(p)))
	return len(p), nil
}

func (z *zeros) Open(_ context.Context, _ string, _ source.File, _, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.LimitReader(z, length)), nil
}

func TestALargeLayerTakesFlatMemoryAndNoScratch(t *testing.T) {
	const size = 192 << 20
	packer := packerFor(rt.NewClient(t, testkit.Registry(t)), "a", Briefing{})
	t.Setenv("TMPDIR", "/nonexistent")
	origin := &zeros{}
	// What was read and is not yet sent is in buffers, which the heap does not show.
	var held int64
	engine := transfer.Engine{Source: origin, Progress: func(done, _ int64) { held = max(held, origin.read.Load()-done) }}
	req := transfer.Request{URI: "test://m", Listing: source.Listing{Files: []source.File{{Path: "m", Size: size, Version: "1"}}}}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	packed := rt.Must(packer.Pack(t.Context(), engine, req))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; packed.Bytes != size || held > size/4 || allocated > size/4 {
		t.Errorf("%+v held %d MiB and allocated %d MiB", packed, held>>20, allocated>>20)
	}
}
