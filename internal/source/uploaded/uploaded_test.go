package uploaded_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/uploaded"
	"github.com/slipway-ml/slipway/internal/upload"
)

func send(t *testing.T, reg *rt.Registry, files map[string]string) (uri string) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return rt.Must(rt.Must(upload.ScanModel(dir, nil, nil, config.Limits{})).Send(t.Context(), reg.Client.Artifacts("a"), nil))
}

func read(t *testing.T, src source.Source, uri string, file source.File, offset, length int64) (string, error) {
	body, err := src.Open(t.Context(), uri, file, offset, length)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

func ignoreRange(w http.ResponseWriter, r *http.Request, next http.Handler) {
	r.Header.Del("Range")
	next.ServeHTTP(w, r)
}

func TestRead(t *testing.T) {
	reg := rt.Start(t)
	files := map[string]string{"empty": "", "large": strings.Repeat("0123456789", 100_000)}
	for i := range 200 {
		files[fmt.Sprint("f", i)] = fmt.Sprint("content ", i)
	}
	uri := send(t, reg, files)
	for _, hook := range []rt.Hook{nil, ignoreRange} {
		reg.Intercept(hook)
		src := uploaded.New(reg.Client.Artifacts("a"))
		listing := rt.Must(src.Resolve(t.Context(), uri))
		if len(listing.Files) != len(files) {
			t.Fatalf("%d files", len(listing.Files))
		}
		reg.Requests()
		var readers sync.WaitGroup
		for _, file := range listing.Files {
			readers.Go(func() {
				for _, r := range [][2]int64{{0, file.Size}, {file.Size / 3, file.Size / 2}} {
					if got, err := read(t, src, uri, file, r[0], r[1]); err != nil || got != files[file.Path][r[0]:r[0]+r[1]] {
						t.Errorf("%s %v: got %.20q, %v", file.Path, r, got, err)
					}
				}
			})
		}
		readers.Wait()
		if got := reg.Requests(); len(got) != 3 {
			t.Errorf("%d requests, want one for the pack and two for the large file", len(got))
		}
	}
}

func TestBadUploads(t *testing.T) {
	reg := rt.Start(t)
	artifacts := reg.Client.Artifacts("a")
	uri := send(t, reg, map[string]string{"a": "one", "b": "two", "c": strings.Repeat("x", 1<<20)})
	src := uploaded.New(artifacts)

	_, err := uploaded.New(reg.Client.Artifacts("b")).Resolve(t.Context(), uri)
	rt.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound)
	_, err = src.Resolve(t.Context(), "upload://latest")
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)
	unchecked := rt.Must(artifacts.PutListing(t.Context(), source.Listing{Files: []source.File{{Path: "f", Size: 1}}}))
	_, err = src.Resolve(t.Context(), upload.URI(unchecked))
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)

	files := rt.Must(src.Resolve(t.Context(), uri)).Files
	reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, "onetwO") })
	_, err = read(t, src, uri, files[1], 0, 3)
	rt.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)

	for _, hook := range []rt.Hook{nil, ignoreRange} {
		reg.Intercept(hook)
		if got, err := read(t, src, uri, files[1], 0, 3); got != "two" {
			t.Errorf("after a damaged copy: %q, %v", got, err)
		}
		for _, file := range files {
			for _, shift := range []int64{4, 1 << 40} {
				file.Offset += shift
				_, err := read(t, src, uri, file, 0, file.Size)
				rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "outside its blob")
			}
		}
	}
}
