package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/source"
)

// Uploads is the destination of one namespace's uploads.
type Uploads struct {
	client *Client
	path   string
}

// Uploads returns the destination of a namespace's uploads.
func (c *Client) Uploads(namespace string) Uploads {
	return Uploads{client: c, path: namespacePath(namespace) + "/uploads"}
}

// Missing returns those of the blobs that the server lacks.
func (u Uploads) Missing(ctx context.Context, digests []string) ([]string, error) {
	body, err := json.Marshal(api.Blobs{Digests: digests})
	if err != nil {
		return nil, err
	}
	missing, err := fetch[api.Blobs](ctx, u.client, post(u.path+"/missing", jsonType, body, slowSilence))
	return missing.Digests, err
}

// PutBlob sends one blob.
func (u Uploads) PutBlob(ctx context.Context, digest string, size int64, r io.Reader) error {
	return u.client.send(ctx, call{
		method: http.MethodPut, path: u.path + "/blobs/" + url.PathEscape(digest),
		contentType: "application/octet-stream", body: r, size: size, silence: slowSilence,
	}, u.client.refusal)
}

// PutListing finishes an upload whose blobs have been sent, and returns the listing's digest.
func (u Uploads) PutListing(ctx context.Context, l source.Listing) (string, error) {
	done, err := fetch[api.Upload](ctx, u.client, post(u.path, jsonType, l.Encode(), slowSilence))
	return strings.TrimPrefix(done.URI, "upload://"), err
}
