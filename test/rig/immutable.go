package rig

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
)

// Immutable stands before a registry, and lets no tag of one repository be written twice.
type Immutable struct {
	// Repository ends the repository's path.
	Repository string
	// AfterFirst is called once the first tag is stored, before its writer hears so.
	AfterFirst func()

	mu      sync.Mutex
	tags    map[string]bool
	digests []string
}

// Digests lists the manifests that were given a tag.
func (i *Immutable) Digests() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.digests
}

// Hook passes a request on to the registry, unless it would move a tag.
func (i *Immutable) Hook(w http.ResponseWriter, r *http.Request, registry http.Handler) {
	_, tag, ours := strings.Cut(r.URL.Path, i.Repository+"/manifests/")
	if r.Method != http.MethodPut || !ours || strings.HasPrefix(tag, "sha256:") {
		registry.ServeHTTP(w, r)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.tags[tag] {
		http.Error(w, `{"errors": [{"code": "TAG_INVALID", "message": "the tag is immutable"}]}`, http.StatusBadRequest)
		return
	}
	manifest, _ := io.ReadAll(r.Body) // The registry refuses one that is cut short.
	r.Body = io.NopCloser(bytes.NewReader(manifest))
	answer := httptest.NewRecorder()
	registry.ServeHTTP(answer, r)
	if answer.Code == http.StatusCreated {
		if i.tags == nil {
			i.tags = map[string]bool{}
			i.AfterFirst()
		}
		i.tags[tag], i.digests = true, append(i.digests, fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)))
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
}
