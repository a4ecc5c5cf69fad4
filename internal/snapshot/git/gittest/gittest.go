// Package gittest serves a repository over HTTP, by the real git.
package gittest

import (
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// Hook handles a request in the server's place, and may pass it on to next.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Repository has its work tree in Dir, on the branch main, and is served at URL, which ends in .git.
type Repository struct {
	Dir, URL string
	t        testing.TB
	hook     atomic.Pointer[Hook]
}

var environment = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH"),
	"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
}

// Start serves an empty repository on a free port of host, one of this machine's addresses.
func Start(t testing.TB, host string) *Repository {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Fatal(err)
	}
	r := &Repository{Dir: t.TempDir(), t: t}
	r.Git("init", "--quiet", "--initial-branch=main", "--template=")
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/repo.git", Stderr: t.Output(),
		Env: append([]string{"GIT_PROJECT_ROOT=" + filepath.Join(r.Dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"}, environment...),
	}
	serve := func(w http.ResponseWriter, req *http.Request) {
		if hook := r.hook.Load(); hook != nil && *hook != nil {
			(*hook)(w, req, backend)
		} else {
			backend.ServeHTTP(w, req)
		}
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(serve), ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	r.URL = server.URL + "/repo.git"
	return r
}

// Intercept sets the hook, or with nil removes it.
func (r *Repository) Intercept(hook Hook) { r.hook.Store(&hook) }

// Offline is a hook that drops every connection.
func Offline(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// Git runs a command in the work tree, and returns what it prints.
func (r *Repository) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.Dir, environment
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files, commits the whole work tree and returns the commit. A file that starts with #! is executable.
func (r *Repository) Commit(files map[string]string) string {
	r.t.Helper()
	for name, text := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(text, "#!") {
			mode = 0o755
		}
		file := filepath.Join(r.Dir, name)
		err := os.MkdirAll(filepath.Dir(file), 0o755)
		if err == nil {
			err = os.WriteFile(file, []byte(text), mode)
		}
		if err != nil {
			r.t.Fatal(err)
		}
	}
	r.Git("add", "--all", "--force")
	r.Git("commit", "--quiet", "--allow-empty", "--message=change")
	return r.Git("rev-parse", "HEAD")
}
