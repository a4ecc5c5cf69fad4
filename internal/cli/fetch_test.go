package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/upload"
)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

type fetched struct {
	Digest, Verified           string
	Files, Bytes, FetchedBytes int
}

func TestFetchOfALocalPath(t *testing.T) {
	isolate(t)
	write(t, "my 100%25 model/a,b.bin", "weights")
	write(t, "my 100%25 model/notes.md", "left out")

	got := decode[fetched](t, run(t, "", "fetch", "my 100%25 model", "out", "--include", "a,*", "-o", "json").expect(t, exitDone).out)
	if entries, _ := os.ReadDir("out"); got.Files != 1 || got.Bytes != 7 || len(entries) != 1 || read(t, "out/a,b.bin") != "weights" {
		t.Errorf("got %+v and %v", got, entries)
	}
	r := run(t, "", "fetch", "my 100%25 model", "again", "--exclude", "*.md", "--digest", got.Digest).expect(t, exitDone)
	contains(t, r.out, got.Digest, "Files:    1", "Bytes:    7", "Verified: checksum")
	run(t, "", "fetch", "my 100%25 model", "all", "--digest", got.Digest).expect(t, exitFailed, "ChecksumMismatch")
}

func TestFetchOverHTTP(t *testing.T) {
	isolate(t)
	write(t, "origin/m.bin", "weights")
	origin := httptest.NewServer(http.FileServer(http.Dir("origin")))
	defer origin.Close()
	sum := fmt.Sprintf("%X", sha256.Sum256([]byte("weights")))

	for i, wantFetched := range []int{7, 0} {
		dir := fmt.Sprint("out", i)
		r := run(t, "", "fetch", origin.URL+"/m.bin?sig=marker", dir, "--sha256", sum, "--store", "store", "-o", "json").expect(t, exitDone)
		if got := decode[fetched](t, r.out); got.FetchedBytes != wantFetched || got.Verified != "checksum" || read(t, dir+"/m.bin") != "weights" {
			t.Errorf("fetch %d: %+v", i, got)
		}
		if strings.Contains(r.err, "marker") {
			t.Errorf("the URL's signature is shown: %s", r.err)
		}
	}
	run(t, "", "fetch", origin.URL+"/absent.bin", "out").expect(t, exitFailed, "SourceNotFound", "absent.bin")
}

func TestFetchRefusesBadInput(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"m":                            "URI and a DIR",
		"gopher://host/m out":          "https://",
		"http:// out":                  "not a valid URL",
		"http://me:marker/x@[/m out":   "not a valid URL",
		"file://relative/m out":        "absolute",
		"m out --sha256 abc":           "--sha256",
		"m out --digest abc":           "--digest",
		"m out --include [":            "glob",
		"m out --idle-timeout 0":       "--idle-timeout",
		"m out --listing host/no-pins": "--listing",
	} {
		if r := run(t, "", strings.Fields("fetch "+line)...).expect(t, exitBadInput, want); strings.Contains(r.err, "marker") {
			t.Errorf("the password is shown: %s", r.err)
		}
	}
	if _, err := os.Stat("out"); err == nil {
		t.Error("bad input made the directory")
	}
}

func TestFetchOfAPinnedListing(t *testing.T) {
	isolate(t)
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server, err := embedded.StartRegistry("127.0.0.1:0", t.TempDir(), "user", "password")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	write(t, os.Getenv("DOCKER_CONFIG")+"/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": "password"}}}`, server.Addr()))
	repository := server.Addr() + "/team-a/slipway_artifacts"
	artifacts, err := registry.OpenArtifacts(repository, true)
	if err != nil {
		t.Fatal(err)
	}
	write(t, "model/m.bin", "weights")
	bundle, err := upload.ScanModel("model", nil, nil, config.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	uri, err := bundle.Send(t.Context(), artifacts, nil)
	if err != nil {
		t.Fatal(err)
	}
	pinned := []string{"--plain-http", "--listing", repository + "@" + bundle.Listing.Digest(), "--report", "report.json"}

	run(t, "", append([]string{"fetch", uri, "out"}, pinned...)...).expect(t, exitDone)
	if _, err := os.Stat("report.json"); err == nil || read(t, "out/m.bin") != "weights" {
		t.Error("want the weights, and no report")
	}
	write(t, "model/m.bin", "other weights")
	run(t, "", append([]string{"fetch", "model", "changed"}, pinned...)...).expect(t, exitFailed)
	if report := decode[api.FetchReport](t, read(t, "report.json")); report.Reason != fault.SourceChanged || !report.Permanent {
		t.Errorf("got %+v", report)
	}
}

func TestFetchReportFitsATerminationMessage(t *testing.T) {
	isolate(t)
	if err := writeReport("report.json", fault.Transient(fault.SourceUnavailable, "the cause %s", strings.Repeat("<é>", 5000))); err != nil {
		t.Fatal(err)
	}
	text := read(t, "report.json")
	if report := decode[api.FetchReport](t, text); len(text) >= 4096 || report.Permanent || !strings.HasPrefix(report.Message, "the cause <é>") {
		t.Errorf("%d bytes: %+v", len(text), report)
	}
}
