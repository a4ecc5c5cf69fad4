package registry

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/verify"
)

// CheckName names the system repository that [Client.RoundTrip] writes.
const CheckName = "check"

// RoundTrip pushes a tiny artifact, pulls it and deletes it; undeleted is why that last step failed.
// Its one blob is the same for each run of a writer, since only a registry's own collection frees blobs.
func (c *Client) RoundTrip(ctx context.Context, writer string) (undeleted, err error) {
	repo := c.ownRepository(c.naming.systemPath(CheckName))
	blob := bytesUpload([]byte(`{"writer":"` + writer + `"}`))
	layer := describe("application/vnd.slipway.check.v1+json", blob.digest, blob.size)
	raw, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: layer, Layers: []v1.Descriptor{layer}, Annotations: map[string]string{"dev.slipway.check": rand.Text()},
	})
	if err != nil {
		return nil, err
	}
	if err := repo.putBlob(ctx, blob); err != nil {
		return nil, err
	}
	digest := verify.Digest(raw)
	if err := repo.putManifest(ctx, listingTag(digest), types.OCIManifestSchema1, raw); err != nil {
		return nil, err
	}
	err = repo.pullBack(ctx, digest, blob)
	// It is tagged as a listing, to be deleted just as housekeeping deletes one.
	return (&Artifacts{repo: repo}).RemoveListing(ctx, digest), err
}

func (r repository) pullBack(ctx context.Context, manifest string, blob upload) error {
	if _, err := r.getManifest(ctx, manifest); err != nil {
		return err
	}
	body, err := r.openBlob(ctx, blob.digest, 0, -1)
	if err == nil {
		defer body.Close()
		_, err = io.Copy(io.Discard, verify.NewReader(body, blob.size, blob.digest))
	}
	if err != nil {
		return fault.Transient(r.outage, "a blob that was just pushed to %s cannot be read back: %w", r.name, err)
	}
	return nil
}

// AsOperator returns a client that may read any image that the settings name, the platform's own too.
func (c *Client) AsOperator() *Client {
	operator := *c
	operator.asUser = true
	return &operator
}
