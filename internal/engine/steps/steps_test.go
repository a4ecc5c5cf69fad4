package steps

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/snapshot"
)

func TestMask(t *testing.T) {
	mask := NewMask(map[string][]byte{
		"short": []byte("hunter2"), "longer": []byte("hunter2/and more\n"), "empty": nil, "json": []byte("{\r\n  \"key\": \"private\"\r\n}"),
	})
	for line, want := range map[string]string{
		"it is hunter2.":                "it is ***.",
		"hunter2/and more":              "***",
		"key=hunter2%2Fand+more":        "key=***",
		"git+https://u:p@h/a@v1":        "git+https://***@h/a@v1",
		`"https://h?to=a@b&sig=x": no`:  `"https://h": no`,
		"with url: /a.whl?sig=x (why)":  "with url: /a.whl (why)",
		"ls: /a?.txt":                   "ls: /a?.txt",
		"hun\x1b[1mter2\x1b[0m\a\tend ": "***\tend",
		`    "key": "private"`:          "    ***",
		"{ }":                           "{ }",
		base64.StdEncoding.EncodeToString([]byte("hunter2")):    "***==",
		strings.Repeat("x", maxLineBytes-5) + "hunter2 and all": strings.Repeat("x", maxLineBytes-5) + "*** a...",
	} {
		if got := mask.Clean(line); got != want {
			t.Errorf("%q became %q, want %q", line, got, want)
		}
	}
}

func TestLinesAreWholeHoweverTheyAreWritten(t *testing.T) {
	var got []string
	lines := &Lines{Line: func(line string) { got = append(got, line) }}
	for _, piece := range []string{"hun", "ter2\r", "\n10%\r50%", "\r100%\n\nno end"} {
		_, _ = io.WriteString(lines, piece)
	}
	if lines.Flush(); !slices.Equal(got, []string{"hunter2", "100%", "no end"}) {
		t.Errorf("got %q", got)
	}
}

func TestAStepsFailureIsBounded(t *testing.T) {
	r := Recipe{Name: "Dockerfile", Dockerfile: "FROM a\r\nRUN one \\\r\n   && two\r\nRUN three"}
	failed := &StepError{Step: r.Step(2, 3), ExitCode: 2}
	for i := range 100 {
		failed.Tail.Add(fmt.Sprint(i, strings.Repeat("é", 1000)))
	}
	text := failed.Error()
	if !strings.HasPrefix(text, "Dockerfile:2 (RUN one && two) exited with code 2. Its last lines:\n  90é") || len(text) > 3000 {
		t.Errorf("%d bytes: %s", len(text), text)
	}
	if got := (Recipe{Name: "D", Dockerfile: "ADD https://u:p@h/a?sig=x /a"}).Step(1, 1); got != "D:1 (ADD https://***@h/a /a)" {
		t.Errorf("a step with a signed URL: %s", got)
	}
	if got := r.Step(9, 9); got != "a step of Dockerfile" {
		t.Errorf("a line that is not there: %s", got)
	}
}

func TestFailure(t *testing.T) {
	r := Recipe{Repositories: []Repository{{Name: "r.test/a/iris"}, {Name: "r.test/base"}}}
	for _, c := range []struct {
		said   string
		kind   fault.Kind
		reason fault.Reason
	}{
		{"failed to push r.test/a/iris:t: unexpected status from HEAD request to https://r.test/v2/a/iris/blobs/x: 401 Unauthorized", fault.KindPermanent, fault.RegistryDenied},
		{"r.test/base@sha256:4034: pull access denied, repository does not exist or may require authorization", fault.KindPermanent, fault.RegistryDenied},
		{"error checking push permissions: POST https://r.test/v2/a/iris/blobs/uploads/: DENIED: no", fault.KindPermanent, fault.RegistryDenied},
		{"failed to push r.test/a/iris:t: unexpected status from PUT request: 400 Bad Request", fault.KindPermanent, fault.RegistryDenied},
		{"failed to push r.test/a/iris:t: unexpected status: 503 Service Unavailable", fault.KindTransient, fault.RegistryUnavailable},
		{`failed to copy: httpReadSeeker: Get "https://blobs.test/x?Signature=signed": dial tcp: i/o timeout`, fault.KindTransient, fault.RegistryUnavailable},
		{"r.test/base@sha256:1: not found", fault.KindPermanent, fault.ImageNotFound},
		{`failed to calculate checksum of ref x: "/absent": not found`, fault.KindPermanent, fault.BuildFailed},
		{`failed to calculate checksum of ref x: "/api/v2/server.py": not found`, fault.KindPermanent, fault.BuildFailed},
		{`Get "https://files.test/v2/a.bin": dial tcp: i/o timeout`, fault.KindTransient, fault.SourceUnavailable},
		{`Get "https://mirror.test/v2/": dial tcp: i/o timeout`, fault.KindTransient, fault.RegistryUnavailable},
		{"GET https://mirror.test/v2/a/b/manifests/1: MANIFEST_UNKNOWN", fault.KindPermanent, fault.ImageNotFound},
		{"failed to load cache key: invalid response status 403", fault.KindPermanent, fault.BuildFailed},
		{"failed to load cache key: invalid response status 502", fault.KindTransient, fault.SourceUnavailable},
		{"write /x: no space left on device", fault.KindPermanent, fault.NoSpace},
	} {
		got := fault.Of(r.Failure("", Mask{}.Clean(c.said)))
		if got.Kind != c.kind || got.Reason != c.reason || strings.Contains(got.Error(), "signed") {
			t.Errorf("%s of kind %d, want %s: %v", got.Reason, got.Kind, c.reason, got)
		}
	}
}

func TestTheDockerfileLiesBesideTheContextWithItsOwnIgnoreFile(t *testing.T) {
	tree := snapshot.Tree{}.With("ci/Serve", []byte("FROM a")).With("ci/Serve.dockerignore", []byte("*.bin"))
	for name, want := range map[string]string{"ci/Serve": "*.bin\n", "Other": ""} {
		dir := Dir(t.TempDir())
		if err := (Recipe{Name: name, Dockerfile: "FROM a@pinned"}).Write(t.Context(), tree, dir); err != nil {
			t.Fatal(err)
		}
		pinned, _ := os.ReadFile(dir.Dockerfile())
		original, _ := os.ReadFile(filepath.Join(dir.Context(), "ci/Serve"))
		rules, err := os.ReadFile(dir.Dockerfile() + ".dockerignore")
		if string(pinned) != "FROM a@pinned" || string(original) != "FROM a" || string(rules) != want || errors.Is(err, fs.ErrNotExist) != (want == "") {
			t.Errorf("%s: %q, %q, and the rules %q", name, pinned, original, rules)
		}
	}
}
