package oci

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/transfer"
	bundles "github.com/slipway-ml/slipway/internal/upload"
)

func TestAnotherInstallationReadsAnUpload(t *testing.T) {
	r, dir := registrytest.Start(t), t.TempDir()
	for name, data := range (files{"large": sourcetest.Bytes(1, 5<<20), "a": []byte("a"), "b": []byte("bb"), "empty": nil}) {
		must(0, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	bundle, artifacts := must(bundles.ScanModel(dir, nil, nil, config.Limits{})), r.Client.Artifacts("a")
	must(bundle.Send(t.Context(), artifacts, nil))
	uri, want := UploadURI(artifacts.Repository(), bundle.Listing.Digest()), bundle.Listing

	engine := transfer.Engine{Source: loggedIn(r), RangeBytes: 1 << 20}
	// Pods get the listing from the record, and read it with a source of their own.
	req := transfer.Request{URI: uri, Listing: must(loggedIn(r).Resolve(t.Context(), uri))}
	if digest, _ := want.ModelDigest(); must(engine.Fetch(t.Context(), req, t.TempDir(), nil)).Digest != digest {
		t.Errorf("the digest is not %s", digest)
	}

	refused := func(src source.Source, uri string, reason fault.Reason) {
		t.Helper()
		_, err := src.Resolve(t.Context(), uri)
		registrytest.WantFault(t, err, fault.KindPermanent, reason, uri)
	}
	refused(open(source.Credentials{}), uri, fault.SourceDenied)
	refused(New(netguard.Open().Transport(), source.Credentials{}, r.Client, "b"), uri, fault.Forbidden)
	refused(loggedIn(r), UploadURI(artifacts.Repository(), strings.Repeat("0", 64)), fault.SourceNotFound)
	r.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_, _ = w.Write(source.Listing{Files: want.Files[1:]}.Encode())
	})
	refused(loggedIn(r), uri, fault.ChecksumMismatch)
}
