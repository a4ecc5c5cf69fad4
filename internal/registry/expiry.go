package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

// maxTagsBytes is for a registry that sends all of its tags in one page.
const maxTagsBytes = 64 << 20

// nextPage takes only the query of a Link header, so that no credential follows it elsewhere.
var nextPage = regexp.MustCompile(`<[^>?]*\?([^>]*)>;\s*rel="?next`)

func listingTag(digest string) string { return "listing-" + strings.TrimPrefix(digest, "sha256:") }

// Listings returns the digests of the listings that have their tag.
func (a *Artifacts) Listings(ctx context.Context) (map[string]bool, error) {
	digests, asked := map[string]bool{}, map[string]bool{"": true}
	for query := "n=1000"; !asked[query]; {
		asked[query] = true
		tags, next, err := a.repo.tags(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, tag := range tags {
			if hex, ok := strings.CutPrefix(tag, "listing-"); ok && verify.IsDigest("sha256:"+hex) {
				digests["sha256:"+hex] = true
			}
		}
		query = next
	}
	return digests, nil
}

func (r repository) tags(ctx context.Context, query string) (tags []string, next string, err error) {
	resp, err := r.do(ctx, request{method: http.MethodGet, path: "tags/list?" + query}, http.StatusOK, http.StatusNotFound)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return nil, "", nil
	}
	var page struct{ Tags []string }
	if err := json.NewDecoder(io.LimitReader(classifiedBody{resp.Body, ctx, r}, maxTagsBytes)).Decode(&page); err != nil {
		return nil, "", fmt.Errorf("read the tags of %s: %w", r.name, err)
	}
	if link := nextPage.FindStringSubmatch(resp.Header.Get("Link")); link != nil {
		next = link[1]
	}
	return page.Tags, next, nil
}

// RemoveListing deletes a listing's manifest, which leaves its blobs to the registry's
// garbage collection. A registry that will not do so gives a permanent fault.
func (a *Artifacts) RemoveListing(ctx context.Context, digest string) error {
	m, err := a.repo.getManifest(ctx, listingTag(digest))
	if err != nil && fault.Of(err).Reason == fault.ImageNotFound {
		return nil
	} else if err != nil {
		return err
	}
	remove := func(id string, tolerated ...int) (answer, error) {
		req := request{method: http.MethodDelete, path: "manifests/" + id, write: true}
		return a.repo.call(ctx, req, append(tolerated, http.StatusAccepted, http.StatusOK, http.StatusNoContent, http.StatusNotFound)...)
	}
	first, err := remove(m.digest, http.StatusBadRequest)
	if first.status == http.StatusBadRequest {
		// Google's registries keep a manifest for as long as it has a tag.
		if _, err = remove(listingTag(digest)); err == nil {
			_, err = remove(m.digest)
		}
	}
	return err
}

// Retain gives a listing its manifest again if that was removed. Until the registry has collected
// its garbage the blobs can still be read, so a revision could come to depend on what is about to go.
func (a *Artifacts) Retain(ctx context.Context, digest string) error {
	if there, err := a.repo.hasWritten(ctx, listingTag(digest)); there || err != nil {
		return err
	}
	listing, err := a.Listing(ctx, digest)
	if err == nil {
		_, err = a.PutListing(ctx, listing)
	}
	return err
}
