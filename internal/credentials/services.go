package credentials

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/snapshot/git"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/yatai"
)

// service names the variables of one kind of origin.
type service struct {
	// prefixes match all of its variables.
	prefixes []string
	// keys prove who asks, and endpoints say where they go.
	keys, endpoints, regions []string
}

var (
	s3 = service{
		prefixes:  []string{"AWS_", "S3_", anonymousS3},
		keys:      []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", anonymousS3},
		endpoints: []string{"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "S3_ENDPOINT"},
		regions:   []string{"AWS_REGION", "AWS_DEFAULT_REGION", "S3_REGION"},
	}
	google = service{
		prefixes:  []string{"GOOGLE_", "STORAGE_EMULATOR_HOST"},
		keys:      []string{source.GoogleKeyJSON, "GOOGLE_APPLICATION_CREDENTIALS"},
		endpoints: []string{"STORAGE_EMULATOR_HOST"},
	}
	azure = service{
		prefixes: []string{"AZURE_"},
		keys: []string{
			"AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_CONNECTION_STRING",
			"AZURE_CLIENT_SECRET", "AZURE_ACCESS_TOKEN",
		},
		endpoints: []string{"AZURE_SERVICE_URL"},
	}
	hub = service{
		prefixes:  []string{"HF_"},
		keys:      []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"},
		endpoints: []string{"HF_ENDPOINT"},
	}
	bentoStore = service{
		prefixes:  []string{"YATAI_"},
		keys:      []string{yatai.TokenVariable},
		endpoints: []string{yatai.EndpointVariable},
	}
	services = []service{s3, google, azure, hub, bentoStore}
)

const anonymousS3 = "awsAnonymousCredential"

func (s service) owns(name string) bool {
	return slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (s service) in(c source.Credentials) bool {
	return c.Get(slices.Concat(s.keys, s.endpoints)...) != ""
}

// groupOf is equal for variables that must come from the same Secret.
func groupOf(name string) string {
	for _, s := range services {
		if s.owns(name) {
			return s.prefixes[0]
		}
	}
	// Where a remote's name ends and its option starts is not marked, so its first word stands for it.
	if rest, ok := strings.CutPrefix(name, remotePrefix); ok {
		word, _, _ := strings.Cut(strings.ReplaceAll(rest, "-", "_"), "_")
		return remotePrefix + word
	}
	return name
}

var azureHost = regexp.MustCompile(`^([^.]+)\.(?:[^.]+\.)?blob\.(?:core\.(?:windows\.net|chinacloudapi\.cn|usgovcloudapi\.net)|storage\.azure\.net)$`)

// Suits reports whether s, one of a ServiceAccount's Secrets, is meant for the URI.
func Suits(uri string, s Secret) bool {
	c := source.Credentials{Vars: s.variables()}
	if r, ok := remoteOf(uri, c); ok && r.option("TYPE") != "" {
		return true
	}
	if address, err := git.Parse(uri); err == nil && git.Takes(uri) {
		return git.MeantFor(c, address.URL)
	}
	scheme, rest, _ := strings.Cut(uri, "://")
	switch strings.ToLower(scheme) {
	case "s3":
		return s3.in(c)
	case "gs":
		return google.in(c) || c.Get(remotePrefix+"GS_SERVICE_ACCOUNT_CREDENTIALS") != ""
	case "hf":
		return hub.in(c)
	case "yatai":
		return bentoStore.in(c)
	case "oci":
		return hasLogin(c.Get(source.DockerConfigJSON), rest)
	case "http", "https":
		u, err := url.Parse(strings.ToLower(uri))
		return err == nil && (c.Get(u.Host+headersSuffix, u.Hostname()+headersSuffix) != "" || suitsAzure(uri, c))
	}
	return false
}

// azureHostOf returns a URL's host and its storage account, or nil if the host is not Azure's.
func azureHostOf(address string) []string {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	return azureHost.FindStringSubmatch(strings.ToLower(u.Hostname()))
}

func suitsAzure(uri string, c source.Credentials) bool {
	account := c.Get("AZURE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME")
	if given := azureHostOf(c.Get(azure.endpoints...)); given != nil {
		account = cmp.Or(account, given[1])
	}
	host := azureHostOf(uri)
	return host != nil && (account == "" || strings.EqualFold(account, host[1])) && (azure.in(c) || c.Get("AZURE_CLIENT_ID") != "")
}

// hasLogin reports whether a Docker config has an entry for an image's registry.
func hasLogin(config, image string) bool {
	var parsed struct {
		Auths map[string]json.RawMessage `json:"auths"`
	}
	if json.Unmarshal([]byte(config), &parsed) != nil {
		return false
	}
	host, _, ok := strings.Cut(image, "/")
	if !ok || !strings.ContainsAny(host, ".:") && host != "localhost" {
		host = "docker.io"
	}
	for entry := range parsed.Auths {
		if registryOf(entry) == registryOf(host) {
			return true
		}
	}
	return false
}

func registryOf(address string) string {
	address = strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(address), "https://"), "http://")
	host, _, _ := strings.Cut(address, "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return "docker.io"
	}
	return host
}
