package gcs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"google.golang.org/api/storage/v1"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// identity finds tokens. It does without the library's default chain, which
// reads this process's environment and asks the metadata service at once.
type identity struct {
	transport *http.Transport
	creds     source.Credentials
	// scope is that of a service account key's tokens. Empty means reading storage.
	scope string
}

// Token returns the identity that the credentials have for another of Google's services, or nil.
func Token(transport *http.Transport, creds source.Credentials) (*bucket.Token, error) {
	id := identity{transport: transport, creds: creds, scope: storage.CloudPlatformScope}
	if token, err := id.given(); token != nil || err != nil {
		return token, err
	}
	return id.ambient(true), nil
}

func (id identity) advice() string {
	if id.creds.Ambient && id.creds.Get(source.GoogleKeyJSON) == "" {
		return id.creds.Advice("GOOGLE_APPLICATION_CREDENTIALS")
	}
	return id.creds.Advice("gcloud-application-credentials.json")
}

// given returns the token of the key that the credentials name, or nil.
func (id identity) given() (*bucket.Token, error) {
	if key := id.creds.Get(source.GoogleKeyJSON); key != "" {
		return id.fromKey([]byte(key))
	}
	if file := id.creds.Get("GOOGLE_APPLICATION_CREDENTIALS"); file != "" && id.creds.Ambient {
		key, err := os.ReadFile(file)
		if err != nil { // Not quoted: the variable is often set to the key itself.
			return nil, fault.Permanent(fault.SourceDenied, "the Google key's file cannot be read; %s", id.advice())
		}
		return id.fromKey(key)
	}
	return nil, nil
}

// ambient returns the token of gcloud's sign-in, else of the metadata service, else nil.
func (id identity) ambient(onGoogle bool) *bucket.Token {
	if !id.creds.Ambient {
		return nil
	}
	if home := id.creds.Get("HOME"); onGoogle && home != "" {
		dir := cmp.Or(id.creds.Get("CLOUDSDK_CONFIG"), filepath.Join(home, ".config", "gcloud"))
		if key, err := os.ReadFile(filepath.Join(dir, "application_default_credentials.json")); err == nil {
			if token, err := id.fromKey(key); err == nil {
				return token
			}
		}
	}
	host := id.creds.Get("GCE_METADATA_HOST")
	if host == "" && !onGoogle {
		return nil
	}
	return id.token("the metadata service", metadata{bucket.MetadataClient(id.creds, id.transport), cmp.Or(host, "169.254.169.254")})
}

func (id identity) fromKey(data []byte) (*bucket.Token, error) {
	malformed := fault.Permanent(fault.SourceDenied, "the Google key is malformed; %s", id.advice())
	var key struct {
		Type         credentials.CredType `json:"type"`
		TokenURI     string               `json:"token_uri"`
		Email        string               `json:"client_email"`
		PrivateKey   string               `json:"private_key"`
		PrivateKeyID string               `json:"private_key_id"`
		ClientID     string               `json:"client_id"`
		ClientSecret string               `json:"client_secret"`
		RefreshToken string               `json:"refresh_token"`
	}
	if json.Unmarshal(data, &key) != nil || key.Type == "" {
		return nil, malformed
	}
	client, tokenURL := bucket.Client(id.transport), cmp.Or(key.TokenURI, "https://oauth2.googleapis.com/token")
	var provider auth.TokenProvider
	var err error
	switch {
	case key.Type == credentials.ServiceAccount:
		provider, err = auth.New2LOTokenProvider(&auth.Options2LO{
			Email: key.Email, PrivateKey: []byte(key.PrivateKey), PrivateKeyID: key.PrivateKeyID,
			Scopes: []string{cmp.Or(id.scope, storage.DevstorageReadOnlyScope)}, TokenURL: tokenURL, Client: client, Logger: silent(),
		})
	case key.Type == credentials.AuthorizedUser:
		provider, err = auth.New3LOTokenProvider(&auth.Options3LO{
			ClientID: key.ClientID, ClientSecret: key.ClientSecret, RefreshToken: key.RefreshToken, AuthStyle: auth.StyleInParams,
			AuthURL: tokenURL, TokenURL: tokenURL, Client: client, Logger: silent(),
		})
	case id.creds.Ambient:
		provider, err = credentials.NewCredentialsFromJSON(key.Type, data, &credentials.DetectOptions{
			Scopes: []string{storage.CloudPlatformScope}, Client: client, Logger: silent(),
		})
	default:
		return nil, fault.Permanent(fault.SourceDenied,
			"the Google key is neither a service_account nor an authorized_user, and other types can read files or run commands; %s", id.advice())
	}
	if err != nil {
		return nil, malformed
	}
	return id.token("Google's token service", provider), nil
}

func (id identity) token(service string, provider auth.TokenProvider) *bucket.Token {
	return &bucket.Token{Fetch: func(ctx context.Context) (string, time.Time, error) {
		token, err := provider.Token(ctx)
		if err == nil {
			return token.Value, token.Expiry, nil
		}
		_, sent := errors.AsType[*url.Error](err)
		_, answered := errors.AsType[*bucket.Answer](err)
		if failed, ok := errors.AsType[*auth.Error](err); ok && failed.Response != nil {
			err = &bucket.Answer{Status: failed.Response.StatusCode, Header: failed.Response.Header}
		} else if !sent && !answered && ctx.Err() == nil {
			return "", time.Time{}, fault.Permanent(fault.SourceDenied, "no token can be had from %s; %s", service, id.advice())
		}
		return "", time.Time{}, bucket.ExplainToken(service, err, id.advice())
	}}
}

// metadata is the identity of a GKE pod or an instance. The library's client
// would take its host from this process's environment, and retry by itself.
type metadata struct {
	client *http.Client
	host   string
}

func (m metadata) Token(ctx context.Context) (*auth.Token, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.host+"/computeMetadata/v1/instance/service-accounts/default/token", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Metadata-Flavor", "Google")
	resp, err := m.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, &bucket.Answer{Status: resp.StatusCode, Header: resp.Header}
	}
	var token struct {
		Value   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	err = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&token)
	return &auth.Token{Value: token.Value, Expiry: time.Now().Add(time.Duration(token.Seconds) * time.Second)}, err
}
