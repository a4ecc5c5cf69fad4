package gcs_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/gcs"
	"github.com/slipway-ml/slipway/internal/source/gcs/gcstest"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type vars = map[string]string

var oneFile = map[string][]byte{"a": []byte("a")}

func open(t *testing.T, server *gcstest.Server, ambient bool, v vars) source.Source {
	v["STORAGE_EMULATOR_HOST"] = strings.TrimPrefix(server.URL, "http://")
	return gcs.New(buckettest.Transport(t), source.Credentials{Vars: v, Ambient: ambient}, 10)
}

func TestContract(t *testing.T) {
	buckettest.Run(t, buckettest.Store{New: gcs.New, URI: gcstest.URI, Endpoint: "STORAGE_EMULATOR_HOST",
		Start: func(t testing.TB, o buckettest.Options) buckettest.StandIn { return gcstest.New(t, o) }})
}

func TestReadsTheStoredBytes(t *testing.T) {
	server := gcstest.New(t, gcstest.Options{})
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, strings.Repeat("weights", 100))
	w.Close()
	uri := server.Upload("a", packed.Bytes(), gcstest.Upload{Gzip: true, Composed: true})
	f := sourcetest.WantFiles(t, open(t, server, false, server.Vars()), uri, map[string][]byte{"a": packed.Bytes()}).Files[0]
	if !strings.HasPrefix(f.Checksum, "crc32c:") {
		t.Errorf("pinned %+v", f)
	}
}

func TestIdentities(t *testing.T) {
	server := gcstest.New(t, gcstest.Options{})
	uri := server.Put("a", oneFile["a"])
	federated := fmt.Sprintf(`{"type": "external_account", "audience": "a", "subject_token_type": "jwt", "token_url": %q, "credential_source": {"file": %q}}`,
		server.URL+"/token", buckettest.File(t, gcstest.RefreshToken))
	for name, c := range map[string]struct {
		vars
		ambient bool
	}{
		"service account":  {vars{source.GoogleKeyJSON: server.ServiceAccountKey()}, false},
		"user":             {vars{source.GoogleKeyJSON: server.UserKey()}, false},
		"external account": {vars{source.GoogleKeyJSON: federated}, true},
		"file":             {vars{"GOOGLE_APPLICATION_CREDENTIALS": buckettest.File(t, server.ServiceAccountKey())}, true},
		"metadata":         {vars{"GCE_METADATA_HOST": strings.TrimPrefix(server.URL, "http://")}, true},
	} {
		t.Run(name, func(t *testing.T) {
			before := server.Tokens()
			if c.ambient {
				_, err := open(t, server, false, c.vars).Resolve(t.Context(), uri)
				sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri)
			}
			src := open(t, server, c.ambient, c.vars)
			sourcetest.WantFiles(t, src, uri, oneFile)
			if got := server.Tokens() - before; got != 1 {
				t.Errorf("%d tokens were fetched", got)
			}
			buckettest.WantNoSecret(t, server, src, uri)
		})
	}
}

func TestRefusals(t *testing.T) {
	server := gcstest.New(t, gcstest.Options{})
	uri := server.Put("a", oneFile["a"])
	for word, key := range map[string]string{
		"malformed":                 "slipway-test-not-json",
		"no token can be had":       strings.Replace(server.ServiceAccountKey(), "MII", "AAA", 1),
		"token service answers 400": strings.Replace(server.UserKey(), gcstest.RefreshToken, "revoked", 1),
		"401":                       "", // Not Google's endpoint, so its metadata service is not asked.
	} {
		_, err := open(t, server, true, vars{source.GoogleKeyJSON: key}).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri, word)
	}
}

func TestAPublicBucketNeedsNoMetadata(t *testing.T) {
	server := gcstest.New(t, gcstest.Options{Public: true})
	src := open(t, server, true, vars{"GCE_METADATA_HOST": strings.TrimPrefix(server.URL, "http://")})
	sourcetest.WantFiles(t, src, server.Put("a", oneFile["a"]), oneFile)
	if server.Tokens() != 0 {
		t.Error("the metadata service was asked")
	}
}

// A real metadata service is at an address that origins may not have. Here the name localhost stands for it.
func TestTheMetadataServiceIsNotHeldToTheRulesForOrigins(t *testing.T) {
	server := gcstest.New(t, gcstest.Options{})
	uri := server.Put("a", oneFile["a"])
	origins := buckettest.Transport(t)
	origins.Proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Hostname() == "localhost" {
			return nil, fault.Permanent(fault.Forbidden, "not an origin")
		}
		return nil, nil
	}
	creds := source.Credentials{Ambient: true, Vars: vars{
		"STORAGE_EMULATOR_HOST": server.URL, "GCE_METADATA_HOST": strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1),
	}}
	if _, err := gcs.New(origins, creds, 10).Resolve(t.Context(), uri); err == nil {
		t.Fatal("the transport for origins reached the metadata service")
	}
	creds.Metadata = &http.Transport{DisableKeepAlives: true}
	sourcetest.WantFiles(t, gcs.New(origins, creds, 10), uri, oneFile)
}
