package upload_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/registry/verify"
	"github.com/slipway-ml/slipway/internal/upload"
)

var limits = config.Default().Limits

// write makes files in dir. Content that starts with "-> " makes a link.
func write(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func check(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantPaths(t *testing.T, bundle *upload.Bundle, want string) {
	t.Helper()
	var paths []string
	for _, file := range bundle.Listing.Files {
		paths = append(paths, file.Path)
	}
	if got := strings.Join(paths, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestContextRules(t *testing.T) {
	for _, c := range []struct{ name, ignore, want string }{
		{"defaults", "", ".env.example a.log data/big data/sub/keep.txt main.py venv/mine.py"},
		{"a file replaces the defaults", ".*\ndata\nenv\nvenv", "a.log main.py src/__pycache__/x.pyc"},
		{"BOM, CRLF and comments", "\ufeff*.log\r\n# main.py\r\n\r\n/.*\r\n*env/\r\n./src\r\n", "data/big data/sub/keep.txt main.py"},
		{"an exception in an ignored directory", "*\n!data/sub/keep.txt", "data/sub/keep.txt"},
		{"an exception with wildcards", "*\n!d*/*/keep.*\n!**/*.py", "data/sub/keep.txt env/lib.py main.py venv/mine.py"},
		{"an exception for a directory", "*\n!data\ndata/big", "data/sub/keep.txt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := write(t, t.TempDir(), map[string]string{
				"main.py": "x", "a.log": "x", ".env": "x", ".env.example": "x", ".git/HEAD": "x", "src/__pycache__/x.pyc": "x",
				"env/pyvenv.cfg": "x", "env/lib.py": "x", "venv/mine.py": "x", "data/big": "x", "data/sub/keep.txt": "x",
			})
			if c.ignore != "" {
				write(t, dir, map[string]string{".dockerignore": c.ignore})
			}
			wantPaths(t, rt.Must(scan(dir, limits)), c.want)
		})
	}
}

func TestContextLeavesOutModelsAndKeepsLinks(t *testing.T) {
	dir := write(t, t.TempDir(), map[string]string{
		"real/main": "x", "real/weights/w": "x", "real/weights2/w": "x", "real/v1.bin": "x", "real/latest.bin": "-> v1.bin",
		"real/dangling": "-> /nowhere", "alias": "-> real",
	})
	check(t, syscall.Mkfifo(dir+"/real/pipe", 0o600))
	t.Chdir(dir)
	bundle := rt.Must(upload.Rules{LeaveOut: []string{"real/weights/", dir + "/alias/latest.bin", "real", "absent"}}.Scan("alias", "alias", limits))
	wantPaths(t, bundle, "dangling main weights2/w")
	if link := bundle.Listing.Files[0].Link; link != "/nowhere" {
		t.Errorf("link %q", link)
	}
}

func TestListingDependsOnlyOnContent(t *testing.T) {
	files := map[string]string{"a/b": "1", "a.txt": "2", "empty": "", "link": "-> a", "large": strings.Repeat("x", 1<<20)}
	first, second := write(t, t.TempDir(), files), write(t, t.TempDir()+"/elsewhere", files)
	check(t, os.Chtimes(second+"/a/b", time.Unix(5, 0), time.Unix(5, 0)), os.Chmod(second+"/a.txt", 0o600), os.Mkdir(second+"/dir", 0o700))
	digest := func(dir string) string { return rt.Must(scan(dir, limits)).Listing.Digest() }
	if digest(first) != digest(second) {
		t.Error("times, modes or the place changed the listing")
	}
	check(t, os.Chmod(second+"/a.txt", 0o700))
	if digest(first) == digest(second) {
		t.Error("the executable bit did not change the listing")
	}
	for _, file := range rt.Must(scan(first, limits)).Listing.Files {
		if want := verify.Digest([]byte(strings.TrimPrefix(files[file.Path], "-> "))); file.Checksum != want {
			t.Errorf("%s has checksum %q", file.Path, file.Checksum)
		}
		if own := file.Blob == file.Checksum; own != (file.Path == "large") {
			t.Errorf("%s has a blob of its own: %v", file.Path, own)
		}
	}
}

func TestModel(t *testing.T) {
	dir := write(t, t.TempDir(), map[string]string{
		"blobs/123": "weights", "m/model.bin": "-> ../blobs/123", "m/sub": "-> ../blobs", "m/notes.md": "x",
		"m/broken": "-> nowhere", "m/loop": "-> .",
	})
	check(t, os.Chmod(dir+"/blobs/123", 0o755), syscall.Mkfifo(dir+"/m/pipe", 0o600))
	bundle := rt.Must(upload.ScanModel(dir+"/m", []string{"*.bin", "sub"}, nil, config.Limits{ModelFiles: 2}))
	wantPaths(t, bundle, "model.bin sub/123")
	if file := bundle.Listing.Files[0]; file.Link != "" || file.Executable || file.Checksum != verify.Digest([]byte("weights")) {
		t.Errorf("not a plain file: %+v", file)
	}
	wantPaths(t, rt.Must(upload.ScanModel(dir+"/m/model.bin", nil, nil, limits)), "model.bin")

	for name, reason := range map[string]fault.Reason{
		"broken": fault.SourceNotFound, "loop": fault.InvalidSource, "pipe": fault.InvalidSource, "unmatched": fault.SourceNotFound,
	} {
		_, err := upload.ScanModel(dir+"/m", []string{name}, nil, limits)
		rt.WantFault(t, err, fault.KindPermanent, reason, name)
	}
}

func TestRefusals(t *testing.T) {
	two := write(t, t.TempDir(), map[string]string{"a": "1", "b": "2"})
	// Sparse, and far too large to hash within the test's time.
	huge := write(t, t.TempDir(), map[string]string{"f": ""})
	check(t, os.Truncate(huge+"/f", 1<<40))
	for _, c := range []struct {
		path   string
		limits config.Limits
		reason fault.Reason
		text   string
	}{
		{"", limits, fault.SourceNotFound, "empty"},
		{two + "/absent", limits, fault.SourceNotFound, "absent does not exist"},
		{t.TempDir(), limits, fault.SourceNotFound, "no files"},
		{two, config.Limits{ModelFiles: 1}, fault.LimitExceeded, "limits.modelFiles"},
		{huge, limits, fault.LimitExceeded, "8.0 GiB (limits.uploadBytes)"},
	} {
		_, err := scan(c.path, c.limits)
		rt.WantFault(t, err, fault.KindPermanent, c.reason, c.text)
		_, err = upload.ScanModel(c.path, nil, nil, c.limits)
		rt.WantFault(t, err, fault.KindPermanent, c.reason, c.text)
	}
	_, err := scan(two+"/a", limits)
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "not a directory")
	_, err = scan(write(t, two, map[string]string{".dockerignore": "["}), limits)
	rt.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, ".dockerignore")
}

func scan(dir string, l config.Limits) (*upload.Bundle, error) {
	return upload.Rules{}.Scan(dir, dir, l)
}
