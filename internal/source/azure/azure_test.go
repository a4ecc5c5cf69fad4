package azure_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/azure"
	"github.com/slipway-ml/slipway/internal/source/azure/azuretest"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type vars = map[string]string

var oneFile = map[string][]byte{"a": []byte("a")}

func alone(transport *http.Transport, creds source.Credentials, maxFiles int) source.Source {
	return azure.Over(source.Set{}, transport, creds, maxFiles)
}

func open(t *testing.T, server *azuretest.Server, ambient bool, v vars) source.Source {
	if v["AZURE_STORAGE_CONNECTION_STRING"] == "" {
		v["AZURE_SERVICE_URL"] = server.Endpoint()
	}
	v["AZURE_AUTHORITY_HOST"] = server.URL
	return alone(buckettest.Transport(t), source.Credentials{Vars: v, Ambient: ambient}, 10)
}

func TestContract(t *testing.T) {
	buckettest.Run(t, buckettest.Store{New: alone, URI: azuretest.URI, Endpoint: "AZURE_SERVICE_URL",
		Start: func(t testing.TB, o buckettest.Options) buckettest.StandIn { return azuretest.New(t, o) }})
}

func TestKindsOfBlob(t *testing.T) {
	server := azuretest.New(t, azuretest.Options{})
	src := open(t, server, false, server.Vars())
	empty := server.Upload("m/empty", nil, azuretest.Upload{Directory: true})
	server.Upload("m/a", oneFile["a"], azuretest.Upload{Blocks: true, Encoding: "gzip"})
	if f := sourcetest.WantFiles(t, src, azuretest.URI("m"), oneFile).Files[0]; f.Checksum != "" || f.Version == "" {
		t.Errorf("pinned %+v", f)
	}
	_, err := src.Resolve(t.Context(), empty)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, empty)
}

func TestCredentials(t *testing.T) {
	server := azuretest.New(t, azuretest.Options{Versioned: true})
	uri := server.Put("a", oneFile["a"])
	connection := "BlobEndpoint=" + server.Endpoint() + ";AccountName=" + azuretest.Account
	for name, c := range map[string]struct {
		vars
		query   string
		ambient bool
	}{
		"SAS in the URI":    {vars: vars{"AZURE_STORAGE_KEY": "b3RoZXI="}, query: "?" + azuretest.SAS},
		"SAS for one blob":  {vars: vars{}, query: "?sr=b&sig=" + azuretest.Signature},
		"SAS":               {vars: vars{"AZURE_STORAGE_SAS_TOKEN": "?" + azuretest.SAS}},
		"key":               {vars: vars{"AZURE_STORAGE_KEY": azuretest.Key, "AZURE_STORAGE_ACCOUNT": azuretest.Account}},
		"connection's key":  {vars: vars{"AZURE_STORAGE_CONNECTION_STRING": connection + ";AccountKey=" + azuretest.Key}},
		"connection's SAS":  {vars: vars{"AZURE_STORAGE_CONNECTION_STRING": connection + ";SharedAccessSignature=" + azuretest.SAS}},
		"token":             {vars: vars{"AZURE_ACCESS_TOKEN": azuretest.Token}},
		"client secret":     {vars: vars{"AZ_TENANT_ID": azuretest.Tenant, "AZ_CLIENT_ID": azuretest.ClientID, "AZ_CLIENT_SECRET": azuretest.ClientSecret}},
		"workload identity": {ambient: true, vars: vars{"AZURE_TENANT_ID": azuretest.Tenant, "AZURE_CLIENT_ID": azuretest.ClientID, "AZURE_FEDERATED_TOKEN_FILE": buckettest.File(t, azuretest.FederatedToken)}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.ambient {
				_, err := open(t, server, false, c.vars).Resolve(t.Context(), uri)
				sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri)
			}
			src := open(t, server, c.ambient, c.vars)
			if listing := sourcetest.WantFiles(t, src, uri+c.query, oneFile); strings.Contains(string(listing.Encode()), azuretest.Signature) {
				t.Error("the listing has the SAS")
			}
			buckettest.WantNoSecret(t, server, src, uri+c.query)
		})
	}
	for word, v := range map[string]vars{
		"AuthenticationFailed": {"AZURE_STORAGE_KEY": "b3RoZXI="},
		"base64":               {"AZURE_STORAGE_KEY": "!"},
		"tenant or id":         {"AZURE_CLIENT_SECRET": "s"},
		"invalid_client":       {"AZURE_TENANT_ID": azuretest.Tenant, "AZURE_CLIENT_ID": azuretest.ClientID, "AZURE_CLIENT_SECRET": "wrong"},
	} {
		_, err := open(t, server, false, v).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri, word)
	}
}

func TestAVersionInTheURI(t *testing.T) {
	server := azuretest.New(t, azuretest.Options{Versioned: true})
	src := open(t, server, false, server.Vars())
	old := sourcetest.Pin(t, src, server.Put("a", oneFile["a"]))
	sourcetest.WantFiles(t, src, server.Put("a", []byte("new"))+"?versionid="+old.Version, oneFile)
}

// firstRequest returns what would have been sent for a URI.
func firstRequest(t *testing.T, uri string, v vars) *http.Request {
	transport, seen := buckettest.Offline(t)
	_, err := alone(transport, source.Credentials{Vars: v}, 1).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied)
	return (*seen)[0]
}

func TestACredentialStaysWithItsAccount(t *testing.T) {
	for _, v := range []vars{
		{"AZURE_STORAGE_ACCOUNT": "mine", "AZURE_STORAGE_KEY": azuretest.Key},
		{"AZURE_ACCOUNT_NAME": "mine", "AZURE_STORAGE_SAS_TOKEN": azuretest.SAS, "AZURE_SERVICE_URL": "https://proxy.test"},
		{"AZURE_SERVICE_URL": "https://mine.blob.core.windows.net", "AZURE_STORAGE_SAS_TOKEN": azuretest.SAS},
		{"AZURE_STORAGE_CONNECTION_STRING": "AccountName=mine;AccountKey=" + azuretest.Key},
		{"AZURE_STORAGE_CONNECTION_STRING": "BlobEndpoint=https://mine.blob.core.windows.net/;SharedAccessSignature=" + azuretest.SAS},
	} {
		signed := func(r *http.Request) bool { return r.URL.Query().Has("sig") || r.Header.Get("Authorization") != "" }
		if !signed(firstRequest(t, "https://mine.blob.core.windows.net/c", v)) {
			t.Errorf("%v was not used for its own account", v)
		}
		if r := firstRequest(t, "https://other.blob.core.windows.net/c", v); signed(r) || r.URL.Host != "other.blob.core.windows.net" {
			t.Errorf("%v was used for another account: %s", v, r.URL)
		}
	}
}

func TestHosts(t *testing.T) {
	for _, host := range []string{"a.blob.core.windows.net", "a.z12.blob.storage.azure.net", "a.blob.core.chinacloudapi.cn", "a.blob.core.usgovcloudapi.net"} {
		for _, scheme := range []string{"http", "https"} {
			if u := firstRequest(t, fmt.Sprintf("%s://%s/c/m", scheme, host), nil).URL; u.Scheme != "https" || u.Host != host || u.Path != "/c" {
				t.Errorf("%s led to %s", host, u)
			}
		}
	}
	src := alone(buckettest.Transport(t), source.Credentials{}, 1)
	for uri, word := range map[string]string{
		"https://a.file.core.windows.net/share/m":    "Azure Files",
		"https://a.z3.file.storage.azure.net/s/m":    "Azure Files",
		"https://a.blob.core.windows.net.test/c/m":   "no scheme", // The next source's answer.
		"https://a.blob.core.windows.net@b.test/c/m": "no scheme",
	} {
		_, err := src.Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.Unsupported, word)
	}
}
