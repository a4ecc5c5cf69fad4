package s3

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// pin gives each file its version and checksum, which S3's list does not have.
func (c *client) pin(ctx context.Context, at bucket.Location, files []source.File) error {
	versions := make([]string, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelHeads)
	for i := 0; i < len(files) && groupCtx.Err() == nil; i++ {
		group.Go(func() error {
			f := &files[i]
			object := at.Of(*f)
			head, err := c.head(groupCtx, object, s3.HeadObjectInput{ChecksumMode: types.ChecksumModeEnabled})
			if err == nil && head.ContentLength != nil && *head.ContentLength != f.Size {
				return fault.Transient(fault.SourceUnavailable, "%s is listed with %d bytes, and then described with %d", object.Name, f.Size, *head.ContentLength)
			}
			if err == nil {
				f.Version, head.ContentLength = unquote(head.ETag), &f.Size
				if id := aws.ToString(head.VersionId); id != "null" { // A null version is overwritten in place.
					versions[i] = id
				}
				f.Checksum, err = c.checksum(groupCtx, object, head)
			}
			if bucket.Is(err, fault.SourceNotFound, fault.SourceChanged) {
				return fault.Transient(fault.SourceUnavailable, "%s changed while it was being pinned", object.Name)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return c.retain(ctx, at, files, versions)
}

// retain replaces ETags with version ids if those can be read. That takes
// s3:GetObjectVersion, which many policies for reading leave out.
func (c *client) retain(ctx context.Context, at bucket.Location, files []source.File, versions []string) error {
	first := slices.IndexFunc(versions, func(id string) bool { return id != "" })
	if first < 0 {
		return nil
	}
	if _, err := c.head(ctx, at.Of(files[first]), s3.HeadObjectInput{VersionId: &versions[first]}); err != nil {
		return bucket.UnlessRefused(err)
	}
	for i, id := range versions {
		if id != "" {
			files[i].Version, files[i].Retained = id, true
		}
	}
	return nil
}
