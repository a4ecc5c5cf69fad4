package s3

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// offer is a checksum that a server gives.
type offer struct {
	// checksum is ALGORITHM:HEX.
	checksum string
	// parts is 0 for a hash of the bytes, else the number of hashes that it is a hash of.
	parts int32
}

// checksum returns the strongest that can be checked, or nothing: a wrong guess would fail a correct object.
func (c *client) checksum(ctx context.Context, at bucket.Location, head *s3.HeadObjectOutput) (string, error) {
	offers := additionalChecksums(head)
	if etag, ok := c.etagChecksum(at, head); ok {
		offers = append(offers, etag)
	}
	if len(offers) == 0 {
		return "", nil
	}
	if best := offers[0]; best.parts > 0 {
		size, err := c.partSize(ctx, at, head, best.parts)
		if err != nil {
			return "", err
		}
		if size > 0 {
			return strings.Replace(best.checksum, ":", fmt.Sprintf("-%d:", size), 1), nil
		}
	}
	if whole := slices.IndexFunc(offers, func(o offer) bool { return o.parts == 0 }); whole >= 0 {
		return offers[whole].checksum, nil
	}
	return "", nil
}

// cutParts splits SUM-PARTS. The count is 0 if there is none, and negative if it is malformed.
func cutParts(value string) (string, int32) {
	sum, suffix, multipart := strings.Cut(value, "-")
	if !multipart {
		return sum, 0
	}
	if parts, err := strconv.ParseInt(suffix, 10, 32); err == nil && parts > 0 {
		return sum, int32(parts)
	}
	return sum, -1
}

// additionalChecksums returns those that were stored with the object, strongest first.
func additionalChecksums(head *s3.HeadObjectOutput) []offer {
	_, uploadedParts := cutParts(unquote(head.ETag))
	var offers []offer
	for _, given := range []struct {
		algorithm string
		value     *string
	}{
		{"sha256", head.ChecksumSHA256}, {"sha1", head.ChecksumSHA1},
		{"crc64nvme", head.ChecksumCRC64NVME}, {"crc32c", head.ChecksumCRC32C}, {"crc32", head.ChecksumCRC32},
	} {
		sum, parts := cutParts(aws.ToString(given.value))
		if parts == 0 && uploadedParts != 0 && head.ChecksumType != types.ChecksumTypeFullObject && given.algorithm != "crc64nvme" {
			if head.ChecksumType != types.ChecksumTypeComposite {
				continue // It could be of either kind.
			}
			parts = uploadedParts
		}
		if checksum := bucket.Checksum(given.algorithm, sum); checksum != "" && parts >= 0 {
			offers = append(offers, offer{checksum, parts})
		}
	}
	return offers
}

// etagChecksum returns the ETag where it is an MD5.
func (c *client) etagChecksum(at bucket.Location, head *s3.HeadObjectOutput) (offer, bool) {
	raw, _ := middleware.GetRawResponse(head.ResultMetadata).(*smithyhttp.Response)
	amazon := raw != nil && raw.Header.Get("Server") == "AmazonS3"
	// Under SSE-S3 Amazon hashes the plain bytes; other servers may hash the encrypted ones.
	plain := head.ServerSideEncryption == "" || amazon && head.ServerSideEncryption == types.ServerSideEncryptionAes256
	if !plain || head.SSECustomerAlgorithm != nil || strings.HasSuffix(at.Bucket, "--x-s3") || isOff(c.creds.Get("S3_ETAG_IS_MD5")) {
		return offer{}, false
	}
	sum, parts := cutParts(unquote(head.ETag))
	return offer{"md5:" + sum, parts}, parts >= 0 && source.ValidChecksum("md5:"+sum)
}

// partSize returns the size of every part but the last, or 0 if they are unequal
// or the server does not say. It asks for the first two and the last two, since
// part 1 and the count can agree with equal parts by chance.
func (c *client) partSize(ctx context.Context, at bucket.Location, head *s3.HeadObjectOutput, parts int32) (int64, error) {
	numbers := []int32{1, min(2, parts), max(parts-1, 1), parts}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	sizes := make([]int64, len(numbers))
	group, ctx := errgroup.WithContext(ctx)
	for i, number := range numbers {
		group.Go(func() (err error) {
			sizes[i], err = c.measurePart(ctx, at, head, number, parts)
			return bucket.UnlessRefused(err)
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	size, last := sizes[0], sizes[len(sizes)-1]
	unequal := slices.ContainsFunc(sizes[:len(sizes)-1], func(s int64) bool { return s != size })
	if unequal || last <= 0 || last > size || size*int64(parts-1)+last != aws.ToInt64(head.ContentLength) {
		return 0, nil
	}
	return size, nil
}

// measurePart returns 0 unless the server agrees on the number of parts.
func (c *client) measurePart(ctx context.Context, at bucket.Location, whole *s3.HeadObjectOutput, number, parts int32) (int64, error) {
	part, err := c.head(ctx, at, s3.HeadObjectInput{PartNumber: &number})
	if err != nil || aws.ToInt32(part.PartsCount) != parts {
		return 0, err
	}
	if size := aws.ToInt64(part.ContentLength); parts == 1 || size != aws.ToInt64(whole.ContentLength) {
		return size, nil
	}
	// SeaweedFS gives the object's size for a HEAD of a part, and the part's only for a GET.
	ctx, cancel := bucket.Patient(ctx)
	defer cancel()
	out, err := call(ctx, c, at, c.api.GetObject, &s3.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key, PartNumber: &number})
	if err != nil {
		return 0, err
	}
	out.Body.Close()
	return aws.ToInt64(out.ContentLength), nil
}
