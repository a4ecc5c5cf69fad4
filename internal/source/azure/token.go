package azure

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// Token returns the identity that the credentials have for another of Azure's
// services, or nil. cloud is the suffix of its storage, such as core.windows.net.
func Token(transport *http.Transport, creds source.Credentials, cloud, scope string) (*bucket.Token, error) {
	a := newAccess(transport, creds)
	a.scope = scope
	return a.token(cloud)
}

// token returns that of the application that the credentials name, or nil.
// The exchange is plain OAuth: azidentity would read this process's environment.
func (a *access) token(cloud string) (*bucket.Token, error) {
	if token := a.tokens[cloud]; token != nil {
		return token, nil
	}
	get := func(names ...string) string { return strings.TrimSpace(a.creds.Get(names...)) }
	if given := get("AZURE_ACCESS_TOKEN"); given != "" {
		return &bucket.Token{Fetch: func(context.Context) (string, time.Time, error) { return given, time.Time{}, nil }}, nil
	}
	secret, file := get("AZURE_CLIENT_SECRET", "AZ_CLIENT_SECRET"), get("AZURE_FEDERATED_TOKEN_FILE")
	if secret == "" && (file == "" || !a.creds.Ambient) {
		return nil, nil
	}
	advice := a.creds.Advice("AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET")
	if secret == "" {
		advice = a.creds.Advice("AZURE_TENANT_ID and the federated credential of AZURE_CLIENT_ID")
	}
	tenant, id := get("AZURE_TENANT_ID", "AZ_TENANT_ID"), get("AZURE_CLIENT_ID", "AZ_CLIENT_ID")
	if tenant == "" || id == "" {
		return nil, fault.Permanent(fault.SourceDenied, "the application's tenant or id is missing; %s", advice)
	}
	authority := strings.TrimSuffix(cmp.Or(get("AZURE_AUTHORITY_HOST"), authorityOf(cloud)), "/")
	if !strings.Contains(authority, "://") {
		authority = "https://" + authority
	}
	app := clientcredentials.Config{
		ClientID: id, ClientSecret: secret, Scopes: []string{a.scope},
		TokenURL: authority + "/" + url.PathEscape(tenant) + "/oauth2/v2.0/token", AuthStyle: oauth2.AuthStyleInParams,
	}
	a.tokens[cloud] = &bucket.Token{Fetch: func(ctx context.Context) (string, time.Time, error) {
		token, err := a.exchange(ctx, app, file)
		if err != nil {
			return "", time.Time{}, bucket.ExplainToken("Microsoft Entra ID", err, advice)
		}
		return token.AccessToken, token.Expiry, nil
	}}
	return a.tokens[cloud], nil
}

func (a *access) exchange(ctx context.Context, app clientcredentials.Config, federatedFile string) (*oauth2.Token, error) {
	if app.ClientSecret == "" {
		assertion, err := os.ReadFile(federatedFile) // Each time, since the kubelet replaces it.
		if err != nil {
			return nil, err
		}
		app.EndpointParams = url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {strings.TrimSpace(string(assertion))},
		}
	}
	token, err := app.Token(context.WithValue(ctx, oauth2.HTTPClient, a.client))
	if failed, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		err = &bucket.Answer{Status: failed.Response.StatusCode, Code: failed.ErrorCode, Header: failed.Response.Header}
	}
	return token, err
}

func authorityOf(cloud string) string {
	switch cloud {
	case "core.chinacloudapi.cn":
		return "login.chinacloudapi.cn"
	case "core.usgovcloudapi.net":
		return "login.microsoftonline.us"
	}
	return "login.microsoftonline.com"
}

// bearer puts the token on each request.
type bearer struct{ token *bucket.Token }

func (b bearer) Do(req *policy.Request) (*http.Response, error) {
	token, err := b.token.Get(req.Raw().Context())
	if err != nil {
		return nil, err
	}
	req.Raw().Header.Set("Authorization", "Bearer "+token)
	return req.Next()
}
