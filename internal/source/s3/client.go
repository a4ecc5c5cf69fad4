package s3

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/sync/semaphore"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

const parallelHeads = 32

// client is the SDK's, with what it has learnt about buckets.
type client struct {
	settings
	identity
	api     *s3.Client
	heads   *semaphore.Weighted
	regions sync.Map // by bucket
}

func newClient(transport *http.Transport, creds source.Credentials) (*client, error) {
	s, err := readSettings(transport, creds)
	if err != nil {
		return nil, err
	}
	id, err := s.identify()
	if err != nil {
		return nil, err
	}
	options := s3.Options{
		HTTPClient:                 bucket.Client(s.transport),
		Region:                     s.region,
		UsePathStyle:               s.pathStyle,
		UseAccelerate:              s.accelerate,
		Retryer:                    aws.NopRetryer{},
		Credentials:                id.keys,
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired, // The transfer engine checks.
	}
	if s.endpoint != "" {
		options.BaseEndpoint = &s.endpoint
	}
	return &client{settings: s, identity: id, api: s3.New(options), heads: semaphore.NewWeighted(parallelHeads)}, nil
}

var regionName = regexp.MustCompile(`^[A-Za-z0-9-]{1,63}$`)

// call makes a request in the bucket's region, which it learns from the first that goes astray.
func call[In, Out any](ctx context.Context, c *client, at bucket.Location, operation func(context.Context, In, ...func(*s3.Options)) (Out, error), in In) (out Out, err error) {
	err = c.fallback.Do(ctx, func(identified bool) error {
		region := c.region
		if known, ok := c.regions.Load(at.Bucket); ok {
			region = known.(string)
		}
		options := func(o *s3.Options) {
			o.Region = region
			if identified {
				o.Credentials = c.fallbackKeys
			}
		}
		out, err = operation(ctx, in, options)
		if a, ok := errors.AsType[*bucket.Answer](answer(err)); ok {
			if actual := a.Header.Get("X-Amz-Bucket-Region"); actual != region && regionName.MatchString(actual) {
				region = actual
				c.regions.Store(at.Bucket, region)
				out, err = operation(ctx, in, options)
			}
		}
		return c.explain(at, answer(err))
	})
	return out, err
}

func (c *client) head(ctx context.Context, at bucket.Location, in s3.HeadObjectInput) (*s3.HeadObjectOutput, error) {
	if err := c.heads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.heads.Release(1)
	ctx, cancel := bucket.Patient(ctx)
	defer cancel()
	in.Bucket, in.Key = &at.Bucket, &at.Key
	return call(ctx, c, at, c.api.HeadObject, &in)
}

// answer turns the SDK's error for a status into a bucket.Answer, and leaves any other.
func answer(err error) error {
	failed, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || failed.Response == nil || failed.Response.Response == nil || failed.HTTPStatusCode() < http.StatusMultipleChoices {
		return err
	}
	a := &bucket.Answer{Status: failed.HTTPStatusCode(), Header: failed.Response.Header}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		a.Code = api.ErrorCode()
	}
	return a
}

func (c *client) explain(at bucket.Location, err error) error {
	if err == nil {
		return nil
	}
	// A fault may wrap the answer of a token service, which is not the store's.
	if _, classified := errors.AsType[*fault.Error](err); !classified {
		if a, ok := errors.AsType[*bucket.Answer](err); ok {
			switch a.Code {
			case "ExpiredToken", "InvalidToken", "TokenRefreshRequired":
				return bucket.Denied(at.Name, a, c.advice)
			case "AuthorizationHeaderMalformed", "PermanentRedirect":
				return bucket.Denied(at.Name, a, c.creds.Advice("AWS_REGION"))
			case "RequestTimeout":
				return fault.Transient(fault.SourceUnavailable, "%s answers %w", at.Name, a)
			case "InvalidObjectState":
				return fault.Permanent(fault.InvalidSource, "%s is archived; restore it, then apply again", at.Name)
			}
		}
	}
	return bucket.Explain(at.Name, err, c.advice)
}
