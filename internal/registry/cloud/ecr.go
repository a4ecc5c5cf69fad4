package cloud

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/bucket"
	"github.com/slipway-ml/slipway/internal/source/s3"
)

// ecrHost captures the account, the mark of a FIPS endpoint, and the region.
var ecrHost = regexp.MustCompile(`^(\d{12})\.dkr[.-]ecr(-fips)?\.([a-z]{2}(?:-[a-z]+)+-\d+)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)$`)

func ecrLogin(ctx context.Context, a Access) (grant, error) {
	api, _, err := openECR(a)
	if err != nil {
		return grant{}, err
	}
	out, err := api.GetAuthorizationToken(ctx, &ecr.GetAuthorizationTokenInput{})
	if err != nil {
		return grant{}, explainECR(err, "ecr:GetAuthorizationToken")
	}
	for _, data := range out.AuthorizationData {
		pair, _ := base64.StdEncoding.DecodeString(aws.ToString(data.AuthorizationToken))
		if username, password, ok := strings.Cut(string(pair), ":"); ok {
			return grant{username, password, aws.ToTime(data.ExpiresAt)}, nil
		}
	}
	return grant{}, fault.Transient(fault.SourceUnavailable, "ECR's answer has no token")
}

// openECR also returns the registry's account, which is nil for the identity's own.
func openECR(a Access) (api *ecr.Client, account *string, err error) {
	o := ecr.Options{Region: a.Credentials.Get("AWS_REGION", "AWS_DEFAULT_REGION"), HTTPClient: bucket.Client(a.Transport), Retryer: aws.NopRetryer{}}
	endpoint := a.Credentials.Get("AWS_ENDPOINT_URL_ECR", "AWS_ENDPOINT_URL")
	if endpoint != "" {
		o.BaseEndpoint = &endpoint
	}
	if host := ecrHost.FindStringSubmatch(a.Host); host != nil {
		account, o.Region = &host[1], host[3]
		if host[2] != "" && endpoint == "" {
			o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
		}
	}
	if o.Region == "" {
		return nil, nil, fault.Permanent(fault.SourceDenied, "the host names no region; set AWS_REGION")
	}
	if o.Credentials, err = s3.Keys(a.Transport, a.Credentials, o.Region, endpoint); err != nil || o.Credentials == nil {
		return nil, nil, cmp.Or(err, noIdentity("give its ServiceAccount an IAM role"))
	}
	return ecr.New(o), account, nil
}

func explainECR(err error, action string) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known // The keys' failure, which may wrap another service's answer.
	}
	err = s3.Answer(err)
	if a, ok := errors.AsType[*bucket.Answer](err); ok && a.Code == "ThrottlingException" {
		a.Status = http.StatusTooManyRequests // ECR says so with a 400.
	}
	return bucket.ExplainToken("ECR", err, "check that the IAM role may do "+action)
}

// NeedsRepositories reports whether the registry takes no push to a repository that was not created.
func (id *Identity) NeedsRepositories() bool { return id != nil && id.provider.name == "ecr" }

// EnsureRepository creates an ECR repository unless it exists. It asks first, so
// that a role which may create none can still push to those that are there.
func (id *Identity) EnsureRepository(ctx context.Context, path string) error {
	if err := ensureRepository(ctx, id.access, path); err != nil {
		return explain("the repository "+id.access.Host+"/"+path+" cannot be created, as registry.createRepositories asks", err)
	}
	return nil
}

func ensureRepository(ctx context.Context, a Access, path string) error {
	ctx, cancel := bucket.Patient(ctx)
	defer cancel()
	api, account, err := openECR(a)
	if err != nil {
		return err
	}
	_, err = api.DescribeRepositories(ctx, &ecr.DescribeRepositoriesInput{RegistryId: account, RepositoryNames: []string{path}})
	if err == nil {
		return nil
	}
	if _, absent := errors.AsType[*types.RepositoryNotFoundException](err); !absent {
		return explainECR(err, "ecr:DescribeRepositories")
	}
	_, err = api.CreateRepository(ctx, &ecr.CreateRepositoryInput{RegistryId: account, RepositoryName: &path})
	if _, raced := errors.AsType[*types.RepositoryAlreadyExistsException](err); err == nil || raced {
		return nil
	}
	return explainECR(err, "ecr:CreateRepository")
}
