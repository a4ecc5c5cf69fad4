package credentials

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
	azureblob "github.com/slipway-ml/slipway/internal/source/azure"
	"github.com/slipway-ml/slipway/internal/source/azure/azuretest"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/gcs"
	"github.com/slipway-ml/slipway/internal/source/gcs/gcstest"
)

// The tables say what the variables are; this says that the sources agree.
func TestSecretsOpenGoogleAndAzure(t *testing.T) {
	g, z := gcstest.New(t, gcstest.Options{}), azuretest.New(t, azuretest.Options{})
	g.Put("m/a.bin", []byte("weights"))
	z.Put("m/a.bin", []byte("weights"))
	const r = remotePrefix + "R_"
	for name, c := range map[string]struct {
		uri  string
		keys vars
	}{
		"KServe's key file": {gcstest.URI("m"), vars{"gcloud-application-credentials.json": g.ServiceAccountKey(), "STORAGE_EMULATOR_HOST": g.URL}},
		"a Google remote":   {"r:models/m", vars{r + "TYPE": googleType, r + "SERVICE_ACCOUNT_CREDENTIALS": g.ServiceAccountKey(), r + "ENDPOINT": g.URL + "/storage/v1/"}},
		"KServe's account key": {
			azuretest.URI("m"), vars{"AZURE_STORAGE_ACCESS_KEY": azuretest.Key, "AZURE_SERVICE_URL": z.Endpoint(), "AZURE_ACCOUNT_NAME": azuretest.Account},
		},
		"a remote with a key": {"r://models/m", vars{r + "TYPE": "azureblob", r + "ACCOUNT": azuretest.Account, r + "KEY": azuretest.Key, r + "ENDPOINT": z.Endpoint()}},
		"a remote with a SAS": {"r:models/m", vars{r + "TYPE": "azureblob", r + "SAS_URL": z.Endpoint() + "/models?" + azuretest.SAS}},
	} {
		s := secret("keys", c.keys)
		uri, creds := Remote(c.uri, FromSecrets(nil, s))
		transport := buckettest.Transport(t)
		sources := source.Set{"gs": gcs.New(transport, creds, 10)}
		listing, err := azureblob.Over(sources, transport, creds, 10).Resolve(t.Context(), uri)
		if err != nil || len(listing.Files) != 1 || !Suits(c.uri, s) {
			t.Errorf("%s: %+v, %v; suits: %t", name, listing, err, Suits(c.uri, s))
		}
	}
}

func TestAServiceAccountsGitLoginSuitsOnlyTheHostThatItNames(t *testing.T) {
	for host, want := range map[string]bool{"": false, "other.example": false, "Git.example": true} {
		secret := Secret{Data: map[string][]byte{"password": []byte("x"), "GIT_HOST": []byte(host)}}
		if Suits("https://git.example/a.git#main", secret) != want {
			t.Errorf("with GIT_HOST=%s, suiting is not %t", host, want)
		}
	}
}
