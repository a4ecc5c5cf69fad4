package s3

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// settings say where the server is and how to talk to it.
type settings struct {
	creds     source.Credentials
	profile   profile
	transport *http.Transport
	// endpoint is empty for Amazon's own, which depends on the bucket's region.
	endpoint              string
	region                string
	pathStyle, accelerate bool
}

// amazonEndpoint matches the public endpoints, with the region if they have one.
var amazonEndpoint = regexp.MustCompile(`^https://s3(?:[.-]([a-z]{2}(?:-[a-z]+)+-\d+))?\.amazonaws\.com/?$`)

func readSettings(transport *http.Transport, creds source.Credentials) (settings, error) {
	s := settings{creds: creds}
	var err error
	if s.profile, err = readProfile(creds); err != nil {
		return s, err
	}
	s.region = cmp.Or(creds.Get("AWS_REGION", "AWS_DEFAULT_REGION", "S3_REGION"), s.profile.Region)
	s.endpoint = cmp.Or(creds.Get("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT"), s.profile.BaseEndpoint)
	if s.endpoint != "" && !strings.Contains(s.endpoint, "://") {
		scheme := "https://"
		if isOff(creds.Get("S3_USE_HTTPS", "USE_SSL")) {
			scheme = "http://"
		}
		s.endpoint = scheme + s.endpoint
	}
	if match := amazonEndpoint.FindStringSubmatch(s.endpoint); match != nil {
		s.endpoint, s.region = "", cmp.Or(match[1], s.region)
	}
	if s.region = cmp.Or(s.region, "us-east-1"); !regionName.MatchString(s.region) {
		return s, fault.Permanent(fault.InvalidSource, "the region is not a name such as us-east-1; %s", creds.Advice("AWS_REGION"))
	}
	if s.endpoint == "" {
		s.accelerate = isOn(creds.Get("S3_USE_ACCELERATE"))
	} else {
		u, err := url.Parse(s.endpoint)
		if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
			return s, fault.Permanent(fault.InvalidSource, "the endpoint is not a URL such as https://HOST:PORT; %s", creds.Advice("AWS_ENDPOINT_URL"))
		}
		s.pathStyle = !isOn(creds.Get("S3_USER_VIRTUAL_BUCKET", "S3_USE_VIRTUAL_BUCKET"))
	}
	s.transport, err = s.secure(transport)
	return s, err
}

func isOn(value string) bool  { return value == "1" || strings.EqualFold(value, "true") }
func isOff(value string) bool { return value == "0" || strings.EqualFold(value, "false") }

// onAmazon reports whether the server is Amazon's, through a private endpoint or not.
func (s settings) onAmazon() bool {
	u, err := url.Parse(s.endpoint)
	return s.endpoint == "" || err == nil && strings.HasSuffix(strings.TrimSuffix(u.Hostname(), ".cn"), ".amazonaws.com")
}

// secure applies the TLS settings, to a copy if there are any.
func (s settings) secure(transport *http.Transport) (*http.Transport, error) {
	var bundle string
	if s.creds.Ambient {
		bundle = cmp.Or(s.creds.Get("AWS_CA_BUNDLE"), s.profile.CustomCABundle)
	}
	unverified := isOff(s.creds.Get("S3_VERIFY_SSL"))
	if bundle == "" && !unverified {
		return transport, nil
	}
	transport = transport.Clone()
	transport.TLSClientConfig = cmp.Or(transport.TLSClientConfig, &tls.Config{})
	if unverified {
		transport.TLSClientConfig.InsecureSkipVerify = true
		return transport, nil
	}
	roots := transport.TLSClientConfig.RootCAs
	if roots == nil {
		roots, _ = x509.SystemCertPool() // Without the system's, the bundle alone will do.
	}
	roots = cmp.Or(roots, x509.NewCertPool()).Clone()
	if pem, err := os.ReadFile(bundle); err != nil || !roots.AppendCertsFromPEM(pem) {
		return nil, fault.Permanent(fault.InvalidSource, "%s is not a readable file of certificates in PEM; %s", bundle, s.creds.Advice("AWS_CA_BUNDLE"))
	}
	transport.TLSClientConfig.RootCAs = roots
	return transport, nil
}

// profile is a section of the files in ~/.aws, and where those are.
type profile struct {
	config.SharedConfig
	configFiles, credentialsFiles []string
}

func readProfile(creds source.Credentials) (profile, error) {
	if !creds.Ambient {
		return profile{}, nil
	}
	files := func(variable, name string) []string {
		if file := creds.Get(variable); file != "" {
			return []string{file}
		}
		if home := creds.Get("HOME"); home != "" {
			return []string{filepath.Join(home, ".aws", name)}
		}
		return []string{} // Nil would mean the SDK's default.
	}
	p := profile{configFiles: files("AWS_CONFIG_FILE", "config"), credentialsFiles: files("AWS_SHARED_CREDENTIALS_FILE", "credentials")}
	named := creds.Get("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
	name := cmp.Or(named, "default")
	var err error
	p.SharedConfig, err = config.LoadSharedConfigProfile(context.Background(), name, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = p.configFiles, p.credentialsFiles
	})
	if _, absent := errors.AsType[config.SharedConfigProfileNotExistError](err); err == nil || absent && named == "" {
		return p, nil
	}
	return p, fault.Permanent(fault.SourceDenied, "the AWS profile %q is missing or malformed; %s", name, creds.Advice("AWS_PROFILE"))
}
