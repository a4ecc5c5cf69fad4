package azure

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// access is what the credentials offer.
type access struct {
	creds  source.Credentials
	client *http.Client
	// grants are in order of preference.
	grants []grant
	tokens map[string]*bucket.Token // by cloud
	// scope is what the tokens are for.
	scope string
}

// grant is an endpoint, a key or a SAS, with the account that it was given for.
type grant struct {
	// owner is zero where none is named, as in KServe's Secrets: then it is for the model's.
	owner              account
	endpoint, key, sas string
}

func (g grant) covers(a account) bool {
	return cmp.Or(g.owner.name, a.name) == a.name && cmp.Or(g.owner.cloud, a.cloud) == a.cloud
}

// owned takes the owner from the endpoint, where that is Azure's.
func (g grant) owned() grant {
	if u, err := url.Parse(g.endpoint); err == nil {
		if a, service := accountOf(u.Hostname()); service != "" {
			if g.owner.name != "" && g.owner.name != a.name {
				g.endpoint = "" // It is another account's.
			} else {
				g.owner = a
			}
		}
	}
	return g
}

func newAccess(transport *http.Transport, creds source.Credentials) *access {
	variables := grant{
		owner:    account{name: strings.ToLower(strings.TrimSpace(creds.Get("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME", "AZURE_ACCOUNT_NAME")))},
		endpoint: creds.Get("AZURE_SERVICE_URL"),
		key:      strings.TrimSpace(creds.Get("AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_KEY")),
		sas:      strings.TrimSpace(creds.Get("AZURE_STORAGE_SAS_TOKEN")),
	}
	a := &access{creds: creds, client: bucket.Client(transport), tokens: map[string]*bucket.Token{}, scope: "https://storage.azure.com/.default"}
	a.grants = []grant{variables.owned(), connectionString(creds.Get("AZURE_STORAGE_CONNECTION_STRING")).owned()}
	return a
}

func connectionString(text string) grant {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[strings.ToLower(name)] = value
	}
	return grant{
		owner:    account{strings.ToLower(fields["accountname"]), strings.ToLower(fields["endpointsuffix"])},
		endpoint: fields["blobendpoint"], key: fields["accountkey"], sas: fields["sharedaccesssignature"],
	}
}

// grantFor joins what was given for an account.
func (a *access) grantFor(owner account) (joined grant) {
	for _, g := range a.grants {
		if g.covers(owner) {
			joined.endpoint = cmp.Or(joined.endpoint, g.endpoint)
			if joined.key == "" && joined.sas == "" {
				joined.key, joined.sas = g.key, g.sas
			}
		}
	}
	return joined
}

// connect makes no request. Its callers take turns.
func (a *access) connect(addr address) (*client, error) {
	g := a.grantFor(addr.account)
	u, err := url.Parse(cmp.Or(g.endpoint, "https://"+addr.host)) // Even for an http:// URI, since a credential may go along.
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fault.Permanent(fault.InvalidSource, "the endpoint is not a URL; %s", a.creds.Advice("AZURE_SERVICE_URL or BlobEndpoint"))
	}
	u = u.JoinPath(addr.container)
	query, _ := url.ParseQuery(addr.query) // The service judges what is left of a malformed one.
	c := &client{advice: a.creds.Advice("AZURE_STORAGE_ACCESS_KEY or AZURE_STORAGE_SAS_TOKEN for the account " + addr.name)}
	options := &container.ClientOptions{}
	options.Transport, options.Retry.MaxRetries = a.client, -1

	switch {
	case query.Has("sig"):
		c.advice = "check that the SAS in the URI is current and allows reading and listing, or remove it and " + c.advice
	case g.sas != "":
		sas, _ := url.ParseQuery(strings.TrimPrefix(g.sas, "?"))
		maps.Copy(query, sas)
	case g.key != "":
		key, err := container.NewSharedKeyCredential(addr.name, g.key)
		if err != nil {
			return nil, fault.Permanent(fault.SourceDenied, "the account's key is not in base64; %s", c.advice)
		}
		c.container, err = container.NewClientWithSharedKeyCredential(c.scope(u, query), key, options)
		return c, err
	default:
		token, err := a.token(addr.cloud)
		if err != nil {
			return nil, err
		}
		if c.anonymous = token == nil; !c.anonymous {
			c.advice = a.creds.Advice("that the role Storage Blob Data Reader is given to AZURE_CLIENT_ID or AZURE_ACCESS_TOKEN")
			options.PerRetryPolicies = []policy.Policy{bearer{token}}
		}
	}
	c.container, err = container.NewClientWithNoCredential(c.scope(u, query), options)
	return c, err
}

// scope notes what a query limits the client to, and returns the container's URL with it.
func (c *client) scope(u *url.URL, query url.Values) string {
	c.oneBlob = query.Has("versionid") || query.Has("snapshot") || strings.HasPrefix(query.Get("sr"), "b")
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	return u.String()
}
