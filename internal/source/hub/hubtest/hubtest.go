// Package hubtest is a stand-in for the Hugging Face Hub, which tests can watch and disturb.
package hubtest

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
)

const (
	// LFSBytes is the size from which a file is kept in LFS, and so served by the CDN.
	LFSBytes = 1024
	// PageSize is how many entries a page of a tree holds.
	PageSize = 10
	// Signature is part of every signed URL, for tests that look for leaks.
	Signature = "SIGNED-BY-THE-HUB"
)

// Hook handles a request to the Hub or its CDN in their place, and may pass it on to next.
type Hook func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Request is one that reached the Hub or its CDN.
type Request struct {
	CDN                                bool
	Method, Path, Range, Authorization string
}

// Hub serves repositories at URL. Its CDN has another host name, as the real one does.
type Hub struct {
	URL, CDN string

	mu       sync.Mutex
	repos    map[string]repo
	blobs    map[string][]byte
	epoch    int
	hook     Hook
	requests []Request
}

type repo struct {
	refs    map[string]string
	commits map[string]map[string]blob
	// token, if set, is needed for the bytes, and unless the repository is gated for all else too.
	token string
	gated bool
}

type blob struct {
	data []byte
	// oid is git's hash, and lfs the SHA-256 of a large file.
	oid, lfs string
}

// Start starts a Hub with no repositories.
func Start(t testing.TB) *Hub {
	h := &Hub{repos: map[string]repo{}, blobs: map[string][]byte{}}
	hub, cdn := httptest.NewServer(h.watch(false, h.serveHub)), httptest.NewServer(h.watch(true, h.serveCDN))
	t.Cleanup(hub.Close)
	t.Cleanup(cdn.Close)
	h.URL, h.CDN = hub.URL, strings.Replace(cdn.URL, "127.0.0.1", "localhost", 1)
	return h
}

// Credentials name this Hub as the endpoint. The token may be empty.
func (h *Hub) Credentials(token string) source.Credentials {
	return source.Credentials{Vars: map[string]string{"HF_ENDPOINT": h.URL, "HF_TOKEN": token}, From: "the Secret hub-token"}
}

// Commit points a branch or tag at a commit of exactly these files, and returns the commit.
func (h *Hub) Commit(id, ref string, files map[string][]byte) string {
	tree, sum := map[string]blob{}, sha1.New()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		tree[path] = newBlob(files[path])
		fmt.Fprintln(sum, path, tree[path].oid)
	}
	commit := fmt.Sprintf("%x", sum.Sum(nil))
	h.update(id, func(r *repo) {
		r.refs[ref], r.commits[commit] = commit, tree
		for _, b := range tree {
			if b.lfs != "" {
				h.blobs[b.lfs] = b.data
			}
		}
	})
	return commit
}

func newBlob(data []byte) blob {
	b, inGit := blob{data: data}, data
	if len(data) >= LFSBytes {
		b.lfs = fmt.Sprintf("%x", sha256.Sum256(data))
		inGit = fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", b.lfs, len(data))
	}
	b.oid = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(inGit), inGit)))
	return b
}

// Gate lets anyone list a repository and read its README.md, and only the token read the rest.
func (h *Hub) Gate(id, token string) { h.update(id, func(r *repo) { r.token, r.gated = token, true }) }

// Hide makes a repository private to the token.
func (h *Hub) Hide(id, token string) { h.update(id, func(r *repo) { r.token, r.gated = token, false }) }

// update replaces the repository with a copy, so that a request can read its own without the lock.
func (h *Hub) update(id string, change func(*repo)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.repos[id]
	refs, commits := map[string]string{}, map[string]map[string]blob{}
	maps.Copy(refs, r.refs)
	maps.Copy(commits, r.commits)
	r.refs, r.commits = refs, commits
	change(&r)
	h.repos[id] = r
}

// Delete removes a repository.
func (h *Hub) Delete(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.repos, id)
}

// Expire makes the CDN refuse every URL that was signed so far.
func (h *Hub) Expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.epoch++
}

// Intercept sets the hook; nil removes it.
func (h *Hub) Intercept(hook Hook) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.hook = hook
}

// Requests returns those since the last call.
func (h *Hub) Requests() []Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := h.requests
	h.requests = nil
	return requests
}

// RateLimit answers as the Hub does when its window ends in that many seconds.
func RateLimit(w http.ResponseWriter, seconds int) {
	w.Header().Set("RateLimit", fmt.Sprintf(`"resolvers";r=0;t=%d`, seconds))
	w.Header().Set("RateLimit-Policy", `"fixed window";"resolvers";q=3000;w=300`)
	w.WriteHeader(http.StatusTooManyRequests)
}

func (h *Hub) watch(cdn bool, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, Request{cdn, r.Method, r.URL.Path, r.Header.Get("Range"), r.Header.Get("Authorization")})
		hook := h.hook
		h.mu.Unlock()
		if hook == nil {
			next(w, r)
			return
		}
		hook(w, r, next)
	}
}
