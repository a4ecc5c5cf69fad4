package credentials

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	remotePrefix = "RCLONE_CONFIG_"
	googleType   = "google cloud storage"
)

var remoteForm = regexp.MustCompile(`(?s)^([\w.+-]+):(.*)$`)

// neutral variables describe the network, and so hold for every remote.
var neutral = []string{"AWS_CA_BUNDLE", "AZURE_AUTHORITY_HOST"}

// remote is a path in one of rclone's remotes.
type remote struct {
	// prefix starts the names of its options in c.
	prefix string
	kind   string
	path   string
	c      source.Credentials
}

func remoteOf(uri string, c source.Credentials) (remote, bool) {
	parts := remoteForm.FindStringSubmatch(uri)
	if parts == nil {
		return remote{}, false
	}
	name := strings.ToUpper(parts[1])
	r := remote{path: strings.TrimLeft(parts[2], "/"), c: c}
	for _, spelling := range []string{name, strings.ReplaceAll(name, "-", "_")} {
		r.prefix = remotePrefix + spelling + "_"
		if r.kind = strings.ToLower(r.option("TYPE")); r.kind == "gcs" || r.kind == "googlecloudstorage" {
			r.kind = googleType
		}
		if r.kind != "" {
			return r, true
		}
	}
	// Seldon's image defines gs, so its users give only the options that differ.
	r.kind = googleType
	configured := cmp.Or(r.option("ANONYMOUS"), r.option("SERVICE_ACCOUNT_CREDENTIALS"), r.option("SERVICE_ACCOUNT_FILE"), r.option("ENDPOINT")) != ""
	return r, name == "GS" && (configured || !strings.HasPrefix(parts[2], "//"))
}

func (r remote) option(name string) string { return r.c.Vars[r.prefix+name] }

func (r remote) enabled(option string) bool {
	on, _ := strconv.ParseBool(r.option(option))
	return on
}

// IsRemote reports whether the URI names an rclone remote that c defines, and
// fails if [Remote] can make no URI of it.
func IsRemote(uri string, c source.Credentials) (bool, error) {
	r, ok := remoteOf(uri, c)
	if ok && !slices.Contains([]string{"s3", googleType, "azureblob"}, r.kind) {
		return true, fault.Permanent(fault.Unsupported,
			"%sTYPE names a type of rclone remote that Slipway does not read; it reads s3, %s and azureblob", r.prefix, googleType)
	}
	if ok && r.kind == "azureblob" && r.account() == "" && r.option("SAS_URL") == "" && !strings.Contains(r.option("ENDPOINT"), "://") {
		return true, fault.Permanent(fault.InvalidSource, "the rclone remote names no storage account; set %sACCOUNT or %[1]sSAS_URL", r.prefix)
	}
	return ok, nil
}

// Remote turns NAME://path or NAME:path, where RCLONE_CONFIG_NAME_* define a
// remote of S3, Google Cloud Storage or Azure Blob, into a URI and variables
// that a source reads. It returns any other URI, and c, as they are.
func Remote(uri string, c source.Credentials) (string, source.Credentials) {
	r, ok := remoteOf(uri, c)
	if !ok {
		return uri, c
	}
	switch r.kind {
	case "s3":
		return "s3://" + r.path, r.s3()
	case googleType:
		return "gs://" + r.path, r.google()
	case "azureblob":
		return r.azure()
	}
	return uri, c
}

// credentials puts the remote's variables in the place of the service's. As in
// rclone, those around it count only if it says so.
func (r remote) credentials(s service, own map[string]string, inherit bool) source.Credentials {
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	around := r.c
	around.Vars = maps.Clone(r.c.Vars)
	given := source.Credentials{Vars: own}
	switch {
	case !inherit || given.Get(s.keys...) != "":
		maps.DeleteFunc(around.Vars, func(name, _ string) bool { return s.owns(name) && !slices.Contains(neutral, name) })
	case given.Get(s.endpoints...) != "":
		drop(around.Vars, s.endpoints)
	}
	around.Ambient = around.Ambient && (inherit || given.Get(s.keys...) != "")
	if around.Vars == nil {
		around.Vars = map[string]string{}
	}
	maps.Copy(around.Vars, own)
	return around
}

func (r remote) s3() source.Credentials {
	own := map[string]string{
		"AWS_ACCESS_KEY_ID":     r.option("ACCESS_KEY_ID"),
		"AWS_SECRET_ACCESS_KEY": r.option("SECRET_ACCESS_KEY"),
		"AWS_SESSION_TOKEN":     r.option("SESSION_TOKEN"),
		"AWS_REGION":            r.option("REGION"),
		"AWS_ENDPOINT_URL":      endpointURL(r.option("ENDPOINT"), ""),
	}
	if r.option("ACCESS_KEY_ID") == "" && !r.enabled("ENV_AUTH") {
		own[anonymousS3] = "true"
	}
	if r.option("FORCE_PATH_STYLE") != "" && !r.enabled("FORCE_PATH_STYLE") {
		own["S3_USER_VIRTUAL_BUCKET"] = "true"
	}
	if r.enabled("USE_ACCELERATE_ENDPOINT") {
		own["S3_USE_ACCELERATE"] = "true"
	}
	if skip, _ := strconv.ParseBool(r.c.Get("RCLONE_NO_CHECK_CERTIFICATE")); skip {
		own["S3_VERIFY_SSL"] = "0"
	}
	return r.credentials(s3, own, r.enabled("ENV_AUTH"))
}

func (r remote) google() source.Credentials {
	endpoint := strings.TrimSuffix(strings.TrimRight(r.option("ENDPOINT"), "/"), "/storage/v1")
	own := map[string]string{"STORAGE_EMULATOR_HOST": endpointURL(endpoint, "")}
	if !r.enabled("ANONYMOUS") {
		own[source.GoogleKeyJSON] = r.option("SERVICE_ACCOUNT_CREDENTIALS")
		own["GOOGLE_APPLICATION_CREDENTIALS"] = r.option("SERVICE_ACCOUNT_FILE")
	}
	return r.credentials(google, own, !r.enabled("ANONYMOUS"))
}

func (r remote) account() string {
	if r.enabled("ENV_AUTH") {
		return cmp.Or(r.option("ACCOUNT"), r.c.Get("AZURE_STORAGE_ACCOUNT_NAME"))
	}
	return r.option("ACCOUNT")
}

func (r remote) azure() (string, source.Credentials) {
	account := r.account()
	own := map[string]string{
		"AZURE_ACCOUNT_NAME":       account,
		"AZURE_STORAGE_ACCESS_KEY": r.option("KEY"),
		"AZURE_TENANT_ID":          r.option("TENANT"),
		"AZURE_CLIENT_ID":          cmp.Or(r.option("CLIENT_ID"), r.option("MSI_CLIENT_ID")),
		"AZURE_CLIENT_SECRET":      r.option("CLIENT_SECRET"),
	}
	endpoint := cmp.Or(r.option("ENDPOINT"), "blob.core.windows.net")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + account + "." + endpoint
	}
	if signed := r.option("SAS_URL"); signed != "" {
		endpoint, own["AZURE_STORAGE_SAS_TOKEN"], _ = strings.Cut(signed, "?")
		// The URL may be that of the container, which the path names again.
		container, _, _ := strings.Cut(r.path, "/")
		endpoint = strings.TrimSuffix(strings.TrimRight(endpoint, "/"), "/"+container)
	}
	endpoint = strings.TrimRight(endpoint, "/")
	own["AZURE_SERVICE_URL"] = endpoint
	// The source knows its URIs by Azure's host names, and takes any other endpoint from the variable.
	uri := url.URL{Scheme: "https", Host: cmp.Or(account, "emulator") + ".blob.core.windows.net", Path: "/" + r.path}
	if host := azureHostOf(endpoint); host != nil {
		uri.Host = host[0]
	}
	return uri.String(), r.credentials(azure, own, r.enabled("ENV_AUTH") || r.enabled("USE_MSI"))
}
