package hubtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Each takes the repository, the call, the revision and the file, still escaped.
var routes = []*regexp.Regexp{
	regexp.MustCompile(`^/api/models/((?:[^/]+/)?[^/]+)/(revision|tree)/([^/]+)()$`),
	regexp.MustCompile(`^/api/resolve-cache/models/((?:[^/]+/)?[^/]+)/()([0-9a-f]{40})/(.+)$`),
	regexp.MustCompile(`^/((?:[^/]+/)??[^/]+)/(resolve)/([^/]+)/(.+)$`),
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.WriteHeader(status)
}

func (h *Hub) serveHub(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(routes, func(route *regexp.Regexp) bool { return route.MatchString(r.URL.EscapedPath()) })
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	match := routes[i].FindStringSubmatch(r.URL.EscapedPath())
	id, call := match[1], match[2]
	revision, _ := url.PathUnescape(match[3])
	file, _ := url.PathUnescape(match[4])

	h.mu.Lock()
	repo, exists := h.repos[id]
	h.mu.Unlock()
	commit := cmp.Or(repo.refs[revision], revision)
	tree := repo.commits[commit]
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	admitted := repo.token == "" || token == repo.token
	hidden, gated := http.StatusNotFound, http.StatusForbidden
	if token == "" {
		hidden, gated = http.StatusUnauthorized, http.StatusUnauthorized
	}
	switch {
	case !exists, !admitted && !repo.gated:
		refuse(w, hidden, "RepoNotFound")
	case tree == nil:
		refuse(w, http.StatusNotFound, "RevisionNotFound")
	case call == "revision":
		var siblings []map[string]string
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			siblings = append(siblings, map[string]string{"rfilename": name})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"id": id, "sha": commit, "siblings": siblings})
	case call == "tree":
		h.serveTree(w, r, tree, admitted)
	case !admitted && file != "README.md":
		refuse(w, gated, "GatedRepo")
	default:
		w.Header().Set("X-Repo-Commit", commit)
		var cached string
		if call == "resolve" {
			cached = "/api/resolve-cache/models/" + id + "/" + commit + "/" + match[4]
		}
		h.serveFile(w, r, tree[file], cached)
	}
}

type treeEntry struct {
	Type string    `json:"type"`
	Path string    `json:"path"`
	OID  string    `json:"oid"`
	Size int       `json:"size"`
	LFS  *lfsEntry `json:"lfs,omitempty"`
}

type lfsEntry struct {
	OID         string `json:"oid"`
	Size        int    `json:"size"`
	PointerSize int    `json:"pointerSize"`
}

func (h *Hub) serveTree(w http.ResponseWriter, r *http.Request, tree map[string]blob, admitted bool) {
	entries := map[string]treeEntry{}
	for name, b := range tree {
		e := treeEntry{Type: "file", Path: name, OID: b.oid, Size: len(b.data)}
		if b.lfs != "" {
			e.LFS = &lfsEntry{OID: b.lfs, Size: len(b.data), PointerSize: 130}
			if !admitted {
				e.LFS.OID = strings.Repeat("*", 64)
			}
		}
		entries[name] = e
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			entries[dir] = treeEntry{Type: "directory", Path: dir, OID: strings.Repeat("0", 40)}
		}
	}
	query := r.URL.Query()
	page := []treeEntry{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if name <= query.Get("cursor") || !strings.EqualFold(query.Get("recursive"), "true") && strings.Contains(name, "/") {
			continue
		}
		if len(page) == PageSize {
			query.Set("cursor", page[PageSize-1].Path)
			w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, h.URL, r.URL.EscapedPath(), query.Encode()))
			break
		}
		page = append(page, entries[name])
	}
	_ = json.NewEncoder(w).Encode(page)
}

// serveFile redirects a large file to the CDN, and a small one to cached if that is set.
func (h *Hub) serveFile(w http.ResponseWriter, r *http.Request, b blob, cached string) {
	switch {
	case b.oid == "":
		refuse(w, http.StatusNotFound, "EntryNotFound")
	case b.lfs != "":
		w.Header().Set("X-Linked-Etag", strconv.Quote(b.lfs))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(b.data)))
		http.Redirect(w, r, h.CDN+"/lfs/"+b.lfs+"?signature="+h.signature(), http.StatusFound)
	case cached != "":
		w.Header().Set("X-Linked-Etag", strconv.Quote(b.oid))
		w.Header().Set("Location", cached)
		w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		w.Header().Set("ETag", strconv.Quote(b.oid))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(b.data))
	}
}

func (h *Hub) signature() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Signature + strconv.Itoa(h.epoch)
}

func (h *Hub) serveCDN(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	data, ok := h.blobs[path.Base(r.URL.Path)]
	h.mu.Unlock()
	if !ok || r.URL.Query().Get("signature") != h.signature() {
		http.Error(w, r.RequestURI+" has expired", http.StatusForbidden)
		return
	}
	w.Header().Set("ETag", `"no checksum"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
