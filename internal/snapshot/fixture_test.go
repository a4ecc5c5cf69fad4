package snapshot_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/upload"
)

// origin reads loopback and the roots. The test fails if it leaves a temporary file.
func origin(t *testing.T, roots ...string) snapshot.Origin {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Cleanup(func() {
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("%s was left behind", left[0].Name())
		}
	})
	guard, err := netguard.New([]string{"127.0.0.1"})
	must(t, err)
	transport := guard.Transport()
	return snapshot.Origin{Source: builtin.New(builtin.Options{Transport: transport, FileRoots: roots}), Transport: transport, FileRoots: roots}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, dir, name, text string) string {
	file := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(file), 0o755))
	must(t, os.WriteFile(file, []byte(text), 0o644))
	return file
}

// show lists files as NAME=TEXT, with * after an executable's name, and links as NAME>TARGET.
func show(t *testing.T, tree snapshot.Tree) string {
	var shown []string
	for _, f := range tree.Listing.Files {
		if f.Link != "" {
			shown = append(shown, f.Path+">"+f.Link)
			continue
		}
		data, err := tree.ReadFile(t.Context(), f.Path)
		must(t, err)
		if f.Executable {
			f.Path += "*"
		}
		shown = append(shown, f.Path+"="+strings.ReplaceAll(string(data), "\n", ","))
	}
	return strings.Join(shown, " ")
}

func shown(t *testing.T, bundle *upload.Bundle, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer bundle.Close()
	return show(t, snapshot.OfBundle(bundle)), nil
}

func fetch(t *testing.T, o snapshot.Origin, uri string) (string, error) {
	v, err := o.Pin(t.Context(), uri)
	if err != nil {
		return "", err
	}
	bundle, err := o.Fetch(t.Context(), uri, v)
	return shown(t, bundle, err)
}

func wantFiles(t *testing.T, o snapshot.Origin, uri, want string) {
	t.Helper()
	if got, err := fetch(t, o, uri); got != want || err != nil {
		t.Errorf("%s holds %q (error: %v), want %q", uri, got, err, want)
	}
}

func wantRefusal(t *testing.T, o snapshot.Origin, uri string, reason fault.Reason, words ...string) {
	t.Helper()
	_, err := fetch(t, o, uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, reason, words...)
}
