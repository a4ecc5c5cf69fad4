// Package hub reads hf:// URIs: model repositories on the Hugging Face Hub and its mirrors.
//
// A file's Key is COMMIT/PATH, so it can be read whatever Path a layout gives it.
// The Key of a ref in the cache layout is the commit alone, which is also its content.
package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

const (
	maxAnswerBytes = 64 << 20
	answerTimeout  = 2 * time.Minute
)

type hub struct {
	client      web.Client
	credentials source.Credentials
	maxFiles    int
	locations   locations
}

// New returns the source of hf:// URIs. A maxFiles of zero sets no limit.
func New(transport *http.Transport, credentials source.Credentials, maxFiles int) source.Source {
	return &hub{client: web.NewClient(transport), credentials: credentials, maxFiles: maxFiles}
}

func (h *hub) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	r, err := h.repository(uri)
	if err != nil {
		return source.Listing{}, err
	}
	commit, err := r.pin(ctx)
	if err != nil {
		return source.Listing{}, err
	}
	files, err := r.list(ctx, commit, h.maxFiles)
	if err != nil {
		return source.Listing{}, err
	}
	// Before the checksums are looked at, since a gated repository may mask them.
	if err := r.checkAccess(ctx, files); err != nil {
		return source.Listing{}, err
	}
	listing := source.Listing{Commit: commit, Files: files}.Sorted()
	if err := listing.Validate(); err != nil {
		return source.Listing{}, fmt.Errorf("%s: %w", uri, err)
	}
	return listing, nil
}

// pin asks about a commit too, which proves that it exists.
func (r repository) pin(ctx context.Context) (string, error) {
	info, _, err := get[struct {
		SHA string `json:"sha"`
	}](ctx, r, r.apiURL("revision", r.revision))
	switch {
	case err != nil:
		return "", err
	case !validCommit.MatchString(info.SHA):
		return "", r.malformed()
	case validCommit.MatchString(r.revision) && info.SHA != r.revision:
		return "", fault.Permanent(fault.InvalidSource, "%s: %s answers with the commit %s instead; check the endpoint", r.uri, r.endpoint.Host, info.SHA)
	}
	return info.SHA, nil
}

type treeEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	// OID is git's hash, which for an LFS file covers only its pointer.
	OID string `json:"oid"`
	LFS *struct {
		OID  string `json:"oid"`
		Size int64  `json:"size"`
	} `json:"lfs"`
}

func (e treeEntry) file(commit string) source.File {
	f := source.File{Path: e.Path, Size: e.Size, Key: commit + "/" + e.Path, Checksum: "gitsha1:" + e.OID, Retained: true}
	if e.LFS != nil {
		f.Size, f.Checksum = e.LFS.Size, "sha256:"+strings.TrimPrefix(e.LFS.OID, "sha256:")
	}
	return f
}

func (r repository) list(ctx context.Context, commit string, maxFiles int) ([]source.File, error) {
	page := r.apiURL("tree", commit)
	page.RawQuery = "recursive=true&expand=false"
	var files []source.File
	for seen := map[string]bool{}; page != nil; {
		if seen[page.String()] {
			return nil, r.malformed()
		}
		seen[page.String()] = true
		entries, header, err := get[[]treeEntry](ctx, r, page)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if e.Type != "file" {
				continue
			}
			if !source.ValidPath(e.Path) {
				return nil, fault.Permanent(fault.InvalidSource, "%s lists %.200q, which is not a clean, relative path", r.uri, e.Path)
			}
			files = append(files, e.file(commit))
		}
		// Pages count too, so that a listing of nothing but directories ends.
		if maxFiles > 0 && (len(files) > maxFiles || len(seen) > maxFiles+100) {
			return nil, fault.Permanent(fault.LimitExceeded, "%s holds more than %d files; the operator can raise limits.modelFiles", r.uri, maxFiles)
		}
		if page, err = r.nextPage(page, header); err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fault.Permanent(fault.SourceNotFound, "%s holds no files; check the name and the revision", r.uri)
	}
	return files, nil
}

var nextLink = regexp.MustCompile(`<([^>]*)>[^,<]*;\s*rel="?next\b`)

// nextPage returns nil after the last. It never leaves the endpoint: a mirror
// may pass on the link of the Hub behind it, and then only the query is of use.
func (r repository) nextPage(page *url.URL, header http.Header) (*url.URL, error) {
	match := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if match == nil {
		return nil, nil
	}
	next, err := page.Parse(match[1])
	if err != nil {
		return nil, r.malformed()
	}
	if !web.SameOrigin(next, page) {
		next.Scheme, next.Host, next.Path, next.RawPath = page.Scheme, page.Host, page.Path, page.RawPath
	}
	next.User = page.User
	return next, nil
}

// checkAccess asks for the file that is least likely to be public. A gated
// repository lists its files to anyone, and a store may hold them already.
func (r repository) checkAccess(ctx context.Context, files []source.File) error {
	weight := func(f source.File) int64 {
		name := strings.ToLower(path.Base(f.Path))
		if strings.HasSuffix(name, ".md") || strings.HasPrefix(name, "licen") || name == ".gitattributes" {
			return -1
		}
		return f.Size
	}
	f := slices.MaxFunc(files, func(a, b source.File) int { return cmp.Compare(weight(a), weight(b)) })
	resp, err := r.do(ctx, web.Request{
		Name: r.nameOf(f), Method: http.MethodHead, URL: r.fileURL(f.Key),
		// The Hub names the commit once it has let the request in.
		Final: func(resp *http.Response) bool { return resp.Header.Get("X-Repo-Commit") != "" },
	})
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func get[T any](ctx context.Context, r repository, u *url.URL) (answer T, _ http.Header, _ error) {
	limited, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	resp, err := r.do(limited, web.Request{Name: r.uri, Method: http.MethodGet, URL: u})
	if err != nil {
		return answer, nil, err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	switch {
	case ctx.Err() != nil:
		return answer, nil, context.Cause(ctx)
	case err != nil:
		return answer, nil, fault.Transient(fault.SourceUnavailable, "%s: the answer of %s broke off", r.uri, r.endpoint.Host)
	case resp.StatusCode != http.StatusOK || json.Unmarshal(data, &answer) != nil:
		return answer, nil, r.malformed()
	}
	return answer, resp.Header, nil
}

func (r repository) malformed() error {
	return fault.Permanent(fault.InvalidSource, "%s: %s does not answer as a Hugging Face Hub does; check the endpoint", r.uri, r.endpoint.Host)
}

func (r repository) nameOf(f source.File) string {
	_, name, _ := strings.Cut(f.Key, "/")
	return name + " in " + r.uri
}
