package s3

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// identity is whom requests are signed as.
type identity struct {
	// keys is nil for anonymous requests.
	keys aws.CredentialsProvider
	// fallbackKeys come from a metadata service, once fallback says so.
	fallbackKeys aws.CredentialsProvider
	fallback     *bucket.Fallback
	// advice ends the message of a refusal.
	advice string
}

// identify does without the SDK's default chain, which reads this process's
// environment and asks the metadata service before anything was refused.
func (s settings) identify() (identity, error) {
	c := s.creds
	id := identity{advice: c.Advice("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")}
	keyID := strings.TrimSpace(c.Get("AWS_ACCESS_KEY_ID", "awsAccessKeyID"))
	secret := strings.TrimSpace(c.Get("AWS_SECRET_ACCESS_KEY", "awsSecretAccessKey"))
	switch {
	case isOn(c.Get("awsAnonymousCredential")):
		id.advice = "awsAnonymousCredential keeps requests unsigned; " + id.advice
	case keyID != "" && secret != "":
		id.keys = credentials.NewStaticCredentialsProvider(keyID, secret, strings.TrimSpace(c.Get("AWS_SESSION_TOKEN")))
	case keyID != "" || secret != "":
		return id, fault.Permanent(fault.SourceDenied, "only one half of an access key is given; %s", id.advice)
	case !c.Ambient:
	case c.Get("AWS_WEB_IDENTITY_TOKEN_FILE") != "" && c.Get("AWS_ROLE_ARN") != "":
		id.advice = c.Advice("the policies of the role AWS_ROLE_ARN")
		id.keys = cached("STS", s.webIdentity(), id.advice)
	case s.profile.signs():
		id.advice = c.Advice("AWS_PROFILE")
		provider, err := s.profileKeys()
		if err != nil {
			return id, fault.Permanent(fault.SourceDenied, "the AWS profile %q gives no keys; %s", s.profile.Profile, id.advice)
		}
		id.keys = provider
	default:
		if provider := s.metadataKeys(); provider != nil {
			id.fallbackKeys = cached("the metadata service", provider, "check the role of the pod or instance")
			id.fallback = &bucket.Fallback{Expected: c.Get("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "", Find: func(ctx context.Context) error {
				_, err := id.fallbackKeys.Retrieve(ctx)
				if known, ok := errors.AsType[*fault.Error](err); ok {
					return known
				}
				return err
			}}
		}
	}
	return id, nil
}

// cached renews keys before they expire, and classifies a failure to.
func cached(service string, provider aws.CredentialsProvider, advice string) aws.CredentialsProvider {
	return aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := bucket.Patient(ctx)
		defer cancel()
		keys, err := provider.Retrieve(ctx)
		if err != nil {
			return keys, bucket.ExplainToken(service, answer(err), advice)
		}
		return keys, nil
	}), func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
}

func (s settings) webIdentity() aws.CredentialsProvider {
	options := sts.Options{Region: s.region, HTTPClient: bucket.Client(s.transport), Retryer: aws.NopRetryer{}}
	if endpoint := s.creds.Get("AWS_ENDPOINT_URL_STS"); endpoint != "" {
		options.BaseEndpoint = &endpoint
	} else if !s.onAmazon() && s.creds.Get("AWS_ENDPOINT_URL") != "" {
		options.BaseEndpoint = new(s.creds.Get("AWS_ENDPOINT_URL")) // As in the SDKs, it stands for every service.
	}
	token := tokenFile(s.creds.Get("AWS_WEB_IDENTITY_TOKEN_FILE"))
	return stscreds.NewWebIdentityRoleProvider(sts.New(options), s.creds.Get("AWS_ROLE_ARN"), token, func(o *stscreds.WebIdentityRoleOptions) {
		o.RoleSessionName = s.creds.Get("AWS_ROLE_SESSION_NAME")
	})
}

// tokenFile is read anew each time, since the kubelet replaces it.
type tokenFile string

func (f tokenFile) GetIdentityToken() ([]byte, error) { return os.ReadFile(string(f)) }

func (f tokenFile) GetToken() (string, error) {
	token, err := f.GetIdentityToken()
	return strings.TrimSpace(string(token)), err
}

func (p profile) signs() bool {
	return p.Credentials.HasKeys() || p.RoleARN != "" || p.CredentialProcess != "" || p.SSOAccountID != "" || p.LoginSession != ""
}

func (s settings) profileKeys() (aws.CredentialsProvider, error) {
	p := s.profile
	if p.Credentials.HasKeys() && p.RoleARN == "" {
		return credentials.StaticCredentialsProvider{Value: p.Credentials}, nil
	}
	// The SDK refuses any other kind of client once a CA bundle is set.
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext, t.Proxy, t.TLSClientConfig = s.transport.DialContext, s.transport.Proxy, s.transport.TLSClientConfig.Clone()
	})
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithSharedConfigProfile(p.Profile), config.WithSharedConfigFiles(p.configFiles), config.WithSharedCredentialsFiles(p.credentialsFiles),
		config.WithRegion(s.region), config.WithHTTPClient(client), config.WithRetryMaxAttempts(1),
		config.WithDefaultsMode(aws.DefaultsModeLegacy)) // The other modes replace the dialer.
	if err != nil {
		return nil, err
	}
	return cached("the sign-in of the AWS profile "+p.Profile, aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		keys, err := cfg.Credentials.Retrieve(ctx)
		if _, remote := errors.AsType[*smithyhttp.ResponseError](err); err != nil && !remote {
			err = fault.Permanent(fault.SourceDenied, "it gives no keys; sign in again, or %s", s.creds.Advice("AWS_PROFILE"))
		}
		return keys, err
	}), s.creds.Advice("AWS_PROFILE")), nil
}

// metadataKeys returns the container's role (ECS, EKS Pod Identity), else the instance's, else nil.
func (s settings) metadataKeys() aws.CredentialsProvider {
	c, client := s.creds, bucket.MetadataClient(s.creds, s.transport)
	container := c.Get("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	if path := c.Get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"); strings.HasPrefix(path, "/") && s.onAmazon() {
		container = "http://169.254.170.2" + path
	}
	if container != "" {
		return endpointcreds.New(container, func(o *endpointcreds.Options) {
			o.HTTPClient, o.Retryer, o.AuthorizationToken = statusClient{client}, aws.NopRetryer{}, c.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN")
			if file := c.Get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); file != "" {
				o.AuthorizationTokenProvider = tokenFile(file)
			}
		})
	}
	instance := c.Get("AWS_EC2_METADATA_SERVICE_ENDPOINT")
	if isOn(c.Get("AWS_EC2_METADATA_DISABLED")) || instance == "" && !s.onAmazon() {
		return nil
	}
	return ec2rolecreds.New(func(o *ec2rolecreds.Options) {
		o.Client = imds.New(imds.Options{
			Endpoint: instance, HTTPClient: client, Retryer: aws.NopRetryer{}, ClientEnableState: imds.ClientEnabled, EnableFallback: aws.FalseTernary,
		})
	})
}

// statusClient reports a failure's status, which the SDK's container client does not.
type statusClient struct{ *http.Client }

func (c statusClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.Client.Do(req)
	if err == nil && resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, &bucket.Answer{Status: resp.StatusCode, Header: resp.Header}
	}
	return resp, err
}

// Keys returns the identity that the credentials have for another of Amazon's
// services, or nil. endpoint is that service's, and empty for Amazon's own.
func Keys(transport *http.Transport, creds source.Credentials, region, endpoint string) (aws.CredentialsProvider, error) {
	s := settings{creds: creds, region: region, endpoint: endpoint}
	var err error
	if s.profile, err = readProfile(creds); err != nil {
		return nil, err
	}
	if s.transport, err = s.secure(transport); err != nil {
		return nil, err
	}
	id, err := s.identify()
	if id.keys == nil {
		return id.fallbackKeys, err
	}
	return id.keys, err
}

// Answer turns an error of any of Amazon's SDKs into one that package bucket explains.
func Answer(err error) error { return answer(err) }
