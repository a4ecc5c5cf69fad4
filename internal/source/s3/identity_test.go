package s3_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/s3"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

const podToken = "slipway-test-pod-token"

var oneFile = map[string][]byte{"a": []byte("a")}

// identities stands in for STS and for the metadata services of containers and instances.
func identities(t *testing.T) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		const expires = "2999-01-01T00:00:00Z"
		switch action := r.FormValue("Action"); {
		case r.URL.Path == "/busy":
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.FormValue("WebIdentityToken") == podToken, action == "AssumeRole" && strings.Contains(r.Header.Get("Authorization"), "=base/"):
			fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
				<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`, action, s3test.AccessKey, expires)
		case r.URL.Path == "/latest/api/token":
			w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
			fmt.Fprint(w, "session")
		case strings.HasSuffix(r.URL.Path, "/security-credentials/"):
			fmt.Fprint(w, "reader")
		case r.Header.Get("Authorization") == podToken, strings.HasSuffix(r.URL.Path, "/security-credentials/reader"):
			fmt.Fprintf(w, `{"Code": "Success", "AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`, s3test.AccessKey, expires)
		default:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>`)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func as(t *testing.T, server *s3test.Server, ambient bool, v vars) source.Source {
	v["AWS_ENDPOINT_URL_S3"] = server.URL
	return s3.New(buckettest.Transport(t), source.Credentials{Vars: v, Ambient: ambient}, 10)
}

func TestAmbientIdentities(t *testing.T) {
	service, requests := identities(t)
	t.Setenv("AWS_ENDPOINT_URL_STS", service) // A profile's role is assumed by the SDK, which reads the environment.
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	private, public := s3test.New(t, s3test.Options{}), s3test.New(t, s3test.Options{Public: true})
	uri := private.Put("a", oneFile["a"])
	public.Put("a", oneFile["a"])
	token := buckettest.File(t, podToken)
	profiles := buckettest.File(t, "[default]\naws_access_key_id="+s3test.AccessKey+"\naws_secret_access_key=s\n"+
		"[profile base]\naws_access_key_id=base\naws_secret_access_key=s\n[profile role]\nrole_arn=arn:aws:iam::1:role/reader\nsource_profile=base\n")
	for name, c := range map[string]struct {
		vars
		requests int32
		metadata bool
	}{
		"web identity":   {vars{"AWS_ENDPOINT_URL_STS": service, "AWS_ROLE_ARN": "arn:aws:iam::1:role/reader", "AWS_WEB_IDENTITY_TOKEN_FILE": token}, 1, false},
		"pod identity":   {vars{"AWS_CONTAINER_CREDENTIALS_FULL_URI": service, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token}, 1, true},
		"instance":       {vars{"AWS_EC2_METADATA_SERVICE_ENDPOINT": service}, 3, true},
		"profile":        {vars{"AWS_CONFIG_FILE": profiles}, 0, false},
		"profile's role": {vars{"AWS_CONFIG_FILE": profiles, "AWS_PROFILE": "role"}, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			requests.Store(0)
			_, err := as(t, private, false, c.vars).Resolve(t.Context(), uri)
			sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied)
			if c.metadata {
				sourcetest.WantFiles(t, as(t, public, true, c.vars), uri, oneFile)
			}
			if requests.Load() != 0 {
				t.Fatal("looked for an identity without need or right")
			}
			sourcetest.WantFiles(t, as(t, private, true, c.vars), uri, oneFile)
			if got := requests.Load(); got != c.requests {
				t.Errorf("%d requests for keys, want %d", got, c.requests)
			}
		})
	}

	for word, v := range map[string]vars{
		"InvalidIdentityToken": {"AWS_ENDPOINT_URL_STS": service, "AWS_ROLE_ARN": "r", "AWS_WEB_IDENTITY_TOKEN_FILE": buckettest.File(t, "stale")},
		"no such file":         {"AWS_ENDPOINT_URL_STS": service, "AWS_ROLE_ARN": "r", "AWS_WEB_IDENTITY_TOKEN_FILE": token + ".gone"},
		"no cloud identity":    {"AWS_CONTAINER_CREDENTIALS_FULL_URI": service},
		`"absent"`:             {"AWS_CONFIG_FILE": profiles, "AWS_PROFILE": "absent"},
		"AccessDenied":         {}, // Not Amazon's endpoint, so its metadata service is not asked.
	} {
		_, err := as(t, private, true, v).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri, word)
	}
	_, err := as(t, private, true, vars{"AWS_CONTAINER_CREDENTIALS_FULL_URI": service + "/busy"}).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, "503")
}

func TestPrivateAuthority(t *testing.T) {
	server := s3test.New(t, s3test.Options{Public: true})
	uri := server.Put("a", oneFile["a"])
	target, _ := url.Parse(server.URL)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(target))
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	defer front.Close()
	bundle := buckettest.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
	transport := buckettest.Transport(t)
	with := func(ambient bool, name, value string) source.Source {
		return s3.New(transport, source.Credentials{Vars: vars{"AWS_ENDPOINT_URL": front.URL, name: value}, Ambient: ambient}, 10)
	}
	sourcetest.WantFiles(t, with(true, "AWS_CA_BUNDLE", bundle), uri, oneFile)
	sourcetest.WantFiles(t, with(false, "S3_VERIFY_SSL", "0"), uri, oneFile)
	_, err := with(false, "AWS_CA_BUNDLE", bundle).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceUnavailable, front.Listener.Addr().String(), "SSL_CERT_FILE")
}
