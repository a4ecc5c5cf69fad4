package source_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func listing(paths ...string) source.Listing {
	var l source.Listing
	for _, p := range paths {
		l.Files = append(l.Files, source.File{Path: p, Size: int64(len(p)), Checksum: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(p)))})
	}
	return l
}

func TestEncodingIsCanonical(t *testing.T) {
	l := source.Listing{Files: []source.File{{Path: "b", Size: 2, Version: "v"}, {Path: "a", Link: "b"}}}
	const want = `{"format":1,"files":[{"path":"a","size":0,"link":"b"},{"path":"b","size":2,"version":"v"}]}`
	if got := string(l.Encode()); got != want {
		t.Errorf("encoded %s", got)
	}
	if got := l.Digest(); got != fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(want))) {
		t.Errorf("digest %s", got)
	}
	if got, err := source.Decode([]byte(want)); err != nil || !reflect.DeepEqual(got, l.Sorted()) {
		t.Errorf("decoded %+v, error %v", got, err)
	}
}

func TestDecodeRefuses(t *testing.T) {
	for _, files := range []string{
		`{"path":"../a"}`, `{"path":"/a"}`, `{"path":"a//b"}`, `{"path":"."}`, `{"path":""}`, `{"path":"a\u0000"}`,
		`{"path":"b"},{"path":"a"}`, `{"path":"a"},{"path":"a"}`,
		`{"path":"a"},{"path":"a.txt"},{"path":"a/b/c"}`, `{"path":"a","link":"/etc"},{"path":"a/b"}`,
		`{"path":"a","size":-1}`, `{"path":"a","offset":-1}`, `{"path":"a","checksum":"sha256:../x"}`, `{"path":"a","blob":"x"}`,
		fmt.Sprintf(`{"path":"a","size":%d},{"path":"b","size":1}`, math.MaxInt64), `{`,
	} {
		t.Run(files, func(t *testing.T) {
			_, err := source.Decode([]byte(`{"format":1,"files":[` + files + `]}`))
			sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)
		})
	}
	_, err := source.Decode([]byte(`{"format":2,"files":[]}`))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "format 2")
}

func TestModelDigestDependsOnPathsAndBytesAlone(t *testing.T) {
	want, _ := listing("a", "b").ModelDigest()
	other := listing("b", "a")
	other.Files[0].Version, other.Files[0].Executable = "v2", true
	if got, ok := other.ModelDigest(); !ok || got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	other.Files[0].Path = "c"
	if got, _ := other.ModelDigest(); got == want {
		t.Error("a new name left the digest as it was")
	}
	other.Files[0].Checksum = ""
	if _, ok := other.ModelDigest(); ok {
		t.Error("there is a digest though a SHA-256 is missing")
	}
}

func TestModelDigestMatchesTheDocumentedCommand(t *testing.T) {
	if out, _ := exec.Command("sha256sum", "--version").Output(); !strings.Contains(string(out), "GNU") {
		t.Skip("needs GNU sha256sum")
	}
	dir, l := t.TempDir(), listing("Z", "a b", "a.txt", "a/b", `back\slash`, "new\nline", "é", "-x")
	for _, f := range l.Files {
		path := filepath.Join(dir, f.Path)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(f.Path), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("sh", "-c", `find -L . -type f -printf '%P\0' | LC_ALL=C sort -z | xargs -0 sha256sum -- | sha256sum`)
	cmd.Dir = dir
	out, err := cmd.Output()
	if want, _ := l.ModelDigest(); err != nil || "sha256:"+string(out) != want+"  -\n" {
		t.Errorf("the command gives %q (error %v), the code %s", out, err, want)
	}
}

func TestFilter(t *testing.T) {
	all := listing("a.bin", "config.json", "onnx/a.bin", "onnx/deep/config.json")
	for _, c := range []struct{ include, exclude, want string }{
		{"", "", "a.bin config.json onnx/a.bin onnx/deep/config.json"},
		{"*.bin", "", "a.bin onnx/a.bin"},
		{"/*.bin", "", "a.bin"},
		{"", "onnx/", "a.bin config.json"},
		{"onnx/*", "*.bin", "onnx/deep/config.json"},
		{"**/deep/*.json a.{bin,pt}", "onnx/a.bin", "a.bin onnx/deep/config.json"},
	} {
		got, err := all.Filter(strings.Fields(c.include), strings.Fields(c.exclude))
		if err != nil || !reflect.DeepEqual(got, listing(strings.Fields(c.want)...)) {
			t.Errorf("%+v: got %+v, error %v", c, got, err)
		}
	}
	_, err := all.Filter([]string{"*.gguf"}, nil)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, "*.gguf", "config.json")
	_, err = all.Filter(nil, []string{"["})
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource)
}

func TestUnknownSchemeListsTheKnown(t *testing.T) {
	set := source.Set{"https": source.Set{}, "file": source.Set{}}
	_, err := set.Resolve(t.Context(), "ftp://host/m")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Unsupported, "ftp://host/m", "file://, https://")
}

func TestRedact(t *testing.T) {
	for uri, want := range map[string]string{
		"https://u:secret@host/a@b?sig=secret#x": "https://host/a@b",
		"https://host?mail=a@secret":             "https://host",
		"s3://key:sec/r#et@bucket/m":             "s3://bucket/m",
		"hf://org/model@main":                    "hf://org/model@main",
		"upload://sha256:abc":                    "upload://sha256:abc",
		"./model":                                "./model",
	} {
		if got := source.Redact(uri); got != want {
			t.Errorf("%s: got %s, want %s", uri, got, want)
		}
	}
}
