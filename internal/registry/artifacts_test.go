package registry_test

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/source"
)

func TestPutBlob(t *testing.T) {
	reg := rt.Start(t)
	artifacts := reg.Client.Artifacts("a")
	hello, none := verify.Digest([]byte("hello")), verify.Digest(nil)
	for _, body := range []string{"hellO", "hell", "hello!", ""} {
		for _, size := range []int64{5, 0} {
			err := artifacts.PutBlob(t.Context(), hello, size, strings.NewReader(body))
			rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
		}
	}
	broken := errors.New("the client went away")
	if err := artifacts.PutBlob(t.Context(), hello, 5, iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("a failing body: %v", err)
	}
	rt.WantFault(t, artifacts.PutBlob(t.Context(), "../x", 0, http.NoBody), fault.KindPermanent, fault.InvalidRequest)
	both := []string{hello, none}
	if missing := rt.Must(artifacts.Missing(t.Context(), both)); !slices.Equal(missing, both) {
		t.Fatalf("missing %v", missing)
	}

	if err := errors.Join(
		artifacts.PutBlob(t.Context(), hello, 5, strings.NewReader("hello")),
		artifacts.PutBlob(t.Context(), none, 0, http.NoBody),
	); err != nil {
		t.Fatal(err)
	}
	if missing := rt.Must(artifacts.Missing(t.Context(), both)); len(missing) > 0 {
		t.Errorf("missing %v", missing)
	}
	if missing := rt.Must(reg.Client.Artifacts("b").Missing(t.Context(), both)); !slices.Equal(missing, both) {
		t.Errorf("another namespace lacks only %v", missing)
	}
	for _, namespace := range []string{"b/../a", "..", "a/x", ""} {
		_, err := reg.Client.Artifacts(namespace).Missing(t.Context(), both)
		rt.WantFault(t, err, fault.KindPermanent, fault.InvalidRequest)
	}
}

func TestListings(t *testing.T) {
	reg := rt.Start(t)
	artifacts := reg.Client.Artifacts("a")
	blob := verify.Digest([]byte("hello"))
	listing := source.Listing{Files: []source.File{{Path: "f", Size: 5, Checksum: blob, Blob: blob}, {Path: "g", Size: 9, Version: "etag"}}}

	_, err := artifacts.Listing(t.Context(), listing.Digest())
	rt.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound)
	_, err = artifacts.PutListing(t.Context(), listing)
	rt.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, blob)
	if err := artifacts.PutBlob(t.Context(), blob, 5, strings.NewReader("hello")); err != nil {
		t.Fatal(err)
	}
	for _, file := range []source.File{{Path: "f", Size: 5, Blob: blob, Offset: 1}, {Path: "../f"}} {
		_, err = artifacts.PutListing(t.Context(), source.Listing{Files: []source.File{file}})
		rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)
	}

	digest := rt.Must(artifacts.PutListing(t.Context(), listing))
	if digest != listing.Digest() {
		t.Fatalf("digest %s", digest)
	}
	reg.Requests()
	rt.Must(artifacts.PutListing(t.Context(), listing))
	if got := reg.Requests(); len(got) != 1 {
		t.Errorf("putting it again took %v", got)
	}

	tag := artifacts.Repository() + ":listing-" + strings.TrimPrefix(digest, "sha256:")
	layers := rt.Must(rt.Must(remote.Image(rt.Must(name.NewTag(tag)), reg.Auth())).Manifest()).Layers
	if len(layers) != 2 || layers[0].Digest.String() != digest || layers[1].Digest.String() != blob {
		t.Errorf("the artifact refers to %v", layers)
	}
	_, err = reg.Client.Pin(t.Context(), "a", tag, amd64)
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidImage)

	dockerLogin(t, reg.Config.Address, reg.Config.Username, reg.Config.Password)
	opened := rt.Must(registry.OpenArtifacts(artifacts.Repository(), true))
	if got := rt.Must(opened.Listing(t.Context(), digest)); !reflect.DeepEqual(got, listing) {
		t.Errorf("read back %+v", got)
	}

	reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = w.Write(source.Listing{}.Encode())
	})
	_, err = artifacts.Listing(t.Context(), digest)
	rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
}
