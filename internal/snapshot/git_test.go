package snapshot_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/snapshot/git/gittest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type texts = map[string]string

func TestGitURLs(t *testing.T) {
	for uri, pinned := range (texts{
		"https://host/a/b.git":             "https://host/a/b.git#C",
		"HTTP://host/b.GIT/#v1":            "HTTP://host/b.GIT/#C",
		"git+https://host/_git/b#:sub/dir": "git+https://host/_git/b#C:sub/dir",
		"https://host/b.git#main:x":        "https://host/b.git#C:x",
		"https://host.git":                 "", "https://host/b.git/archive.tar": "", "https://host/a?b.git": "", "s3://b/a.git": "", "./a.git": "", "git": "",
	}) {
		if got := snapshot.PinnedURI(uri, "C"); snapshot.IsGit(uri) != (pinned != "") || got != pinned && (pinned != "" || got != uri) {
			t.Errorf("%s is pinned as %s", uri, got)
		}
	}
	// With no transport, a request would panic.
	for _, uri := range []string{"ssh://git@host/a", "git://host/a", "git+ssh://host/a", "git+file:///a"} {
		wantRefusal(t, snapshot.Origin{}, uri, fault.Unsupported, "https://")
	}
	for _, uri := range []string{"https://host/a.git#main:../x", "https://host/a.git?ref=main"} {
		wantRefusal(t, snapshot.Origin{}, uri, fault.InvalidSource)
	}
}

func TestGitRefsDirectoriesModesAndLinks(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	wantRefusal(t, o, repo.URL, fault.SourceNotFound, "empty")
	first := repo.Commit(texts{"v": "1"})
	repo.Git("tag", "--annotate", "--message=release", "v1")
	repo.Git("tag", "both")
	repo.Commit(texts{"v": "2"})
	repo.Git("branch", "both")
	repo.Git("update-ref", "refs/pull/7/head", "HEAD")
	must(t, os.Symlink("/etc/passwd", filepath.Join(repo.Dir, "out")))
	must(t, os.Symlink("a/b", filepath.Join(repo.Dir, "link")))
	repo.Commit(texts{"v": "3", "a/b/run": "#!", "a/b/.dockerignore": "*.md", "a/b/x.md": "", "a/b/empty": ""})
	for fragment, want := range (texts{
		"#v1": "v=1", "#" + strings.ToUpper(first): "v=1", "#refs/tags/both": "v=1", "#both": "v=2", "#pull/7/head": "v=2",
		"#:/a/b/": ".dockerignore=*.md empty= run*=#!",
		"":        "a/b/.dockerignore=*.md a/b/empty= a/b/run*=#! a/b/x.md= link>a/b out>/etc/passwd v=3",
	}) {
		wantFiles(t, o, repo.URL+fragment, want)
	}
	if v, err := o.Pin(t.Context(), "git+"+repo.URL+"#v1"); v.Commit != first || v.ID == "" {
		t.Errorf("the tag is pinned as %+v (error: %v)", v, err)
	}
	wantRefusal(t, o, repo.URL+"#"+first[:8], fault.SourceNotFound, "40 digits")
	wantRefusal(t, o, repo.URL+"#"+strings.Repeat("a", 40), fault.SourceNotFound, "no commit")
	wantRefusal(t, o, repo.URL+"#main:link", fault.SourceNotFound, "no directory link")
	wantRefusal(t, o, repo.URL+"/other.git", fault.SourceNotFound, "404")
}

func TestGitFetchesThePinnedCommitAlone(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	old := repo.Commit(texts{"v": fmt.Sprintf("%x", sourcetest.Bytes(1, 100_000))})
	repo.Commit(texts{"v": "pinned"})
	v, err := o.Pin(t.Context(), repo.URL)
	must(t, err)
	repo.Commit(texts{"v": "moved"})
	fetchPinned := func(limit int64) (string, error) {
		o.Limits.UploadBytes = limit
		bundle, err := o.Fetch(t.Context(), repo.URL, v)
		return shown(t, bundle, err)
	}
	if got, err := fetchPinned(10_000); got != "v=pinned" {
		t.Errorf("with no room for the history it got %q (error: %v)", got, err)
	}

	repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte(v.Commit)) {
			fmt.Fprint(w, "0013ERR not our ref")
			return
		}
		next.ServeHTTP(w, r)
	})
	if got, err := fetchPinned(0); got != "v=pinned" {
		t.Errorf("from a server that sends only tips it got %q (error: %v)", got, err)
	}
	_, err = fetchPinned(10_000)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "limits.uploadBytes")

	repo.Intercept(nil)
	repo.Git("reset", "--hard", old)
	_, err = fetchPinned(0)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceChanged, v.Commit)
}

func TestGitNeverPassesOffASubmoduleOrAPointer(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	must(t, os.Mkdir(filepath.Join(repo.Dir, "lib"), 0o755))
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("a", 40)+",lib")
	repo.Commit(texts{"app/main": "1", "w.bin": "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"})
	wantRefusal(t, o, repo.URL, fault.Unsupported, "lib", "submodule")
	wantRefusal(t, o, repo.URL+"#:lib/src", fault.Unsupported, "submodule")
	wantFiles(t, o, repo.URL+"#:app", "main=1")
	repo.Commit(texts{".dockerignore": "lib"})
	wantRefusal(t, o, repo.URL, fault.Unsupported, "w.bin", "LFS")
	repo.Commit(texts{".dockerignore": "*\n!app"})
	wantFiles(t, o, repo.URL, "app/main=1")
}

func TestGitObeysTheLimitsAndResolvesDeltas(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	common := strings.Repeat("a line of text. ", 4000)
	repo.Commit(texts{"a": common + "a", "b": common + "b", "c": common + "c"})
	wantFiles(t, o, repo.URL, fmt.Sprintf("a=%sa b=%[1]sb c=%[1]sc", common))
	for word, limits := range map[string]config.Limits{"modelFiles": {ModelFiles: 2}, "unpackBytes": {UnpackRatio: 1, UnpackBytes: 150_000}, "uploadBytes": {UploadBytes: 100_000}} {
		o.Limits = limits
		wantRefusal(t, o, repo.URL, fault.LimitExceeded, word)
	}
}

func TestAGitLoginGoesOnlyToItsHost(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	repo.Commit(texts{"v": "1"})
	host := strings.TrimSuffix(repo.URL, "/repo.git")
	repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if user, password, _ := r.BasicAuth(); user == "" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if rest, renamed := strings.CutPrefix(r.RequestURI, "/old.git"); renamed {
			http.Redirect(w, r, "/repo.git"+rest, http.StatusMovedPermanently)
		} else {
			next.ServeHTTP(w, r)
		}
	})
	for _, c := range []source.Credentials{
		{Vars: texts{"GIT_TOKEN": "secret"}},
		{Vars: texts{"username": "me", "password": "secret"}},
		{Vars: texts{"GIT_USERNAME": "me", "GIT_PASSWORD": "secret", "GIT_HOST": "other.example, " + host}, Ambient: true},
	} {
		o.Credentials = c
		wantFiles(t, o, host+"/old.git", "v=1")
	}
	for _, c := range []source.Credentials{
		{Vars: texts{"GIT_TOKEN": "secret"}, Ambient: true},
		{Vars: texts{"GIT_TOKEN": "secret", "GIT_HOST": "other.example"}},
		{Vars: texts{"GIT_TOKEN": "secret", "GIT_HOST": strings.TrimPrefix(host, "http://")}, Ambient: true}, // Meant for HTTPS.
	} {
		o.Credentials = c
		wantRefusal(t, o, repo.URL, fault.SourceDenied, "GIT_HOST="+host)
	}

	moved := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, host+r.RequestURI, http.StatusFound) }))
	defer moved.Close()
	o.Credentials = source.Credentials{Vars: texts{"GIT_TOKEN": "secret"}}
	wantRefusal(t, o, moved.URL+"/repo.git", fault.SourceDenied, "has moved")
	repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("the login followed a redirect to %s", r.URL)
		}
		next.ServeHTTP(w, r)
	})
	wantFiles(t, o, moved.URL+"/repo.git", "v=1")

	strict, err := netguard.New(nil)
	must(t, err)
	o.Transport = strict.Transport()
	wantRefusal(t, o, repo.URL, fault.Forbidden, "sources.allowAddresses")
}

func TestABrokenGitServerIsRetried(t *testing.T) {
	repo, o := gittest.Start(t, "127.0.0.1"), origin(t)
	repo.Commit(texts{"v": "1"})
	v, err := o.Pin(t.Context(), repo.URL)
	must(t, err)
	for name, mangle := range map[string]func([]byte) []byte{
		"cut":     func(b []byte) []byte { return b[:len(b)-30] },
		"damaged": func(b []byte) []byte { b[len(b)-60]++; return b },
		"silent":  func([]byte) []byte { return nil },
	} {
		repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			whole := httptest.NewRecorder()
			next.ServeHTTP(whole, r)
			if _, _ = w.Write(mangle(whole.Body.Bytes())); name == "silent" {
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			}
		})
		o.IdleTimeout = map[string]time.Duration{"silent": 50 * time.Millisecond}[name]
		_, err := o.Fetch(t.Context(), repo.URL, v)
		sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable)
	}
	repo.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>Sign in") })
	wantRefusal(t, o, repo.URL, fault.InvalidSource, "git server")
}
