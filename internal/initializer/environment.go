package initializer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slipway-ml/slipway/internal/credentials"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

const (
	defaultBundleMount  = "/etc/ssl/custom-certs"
	defaultDockerConfig = "/mnt/oci-fetch-auth/config.json"
)

// environment is what the container's variables ask for.
type environment struct {
	creds  source.Credentials
	filter filter
	// storage is KServe's storage spec, with its parameters applied.
	storage map[string]string
	// authorities are PEM bundles.
	authorities [][]byte
}

// storageVariables maps the keys of an S3 storage spec to variables.
var storageVariables = map[string]string{
	"endpoint_url":       "AWS_ENDPOINT_URL",
	"access_key_id":      "AWS_ACCESS_KEY_ID",
	"secret_access_key":  "AWS_SECRET_ACCESS_KEY",
	"region":             "AWS_DEFAULT_REGION",
	"verify_ssl":         "S3_VERIFY_SSL",
	"anonymous":          "awsAnonymousCredential",
	"ca_bundle":          "AWS_CA_BUNDLE",
	"cabundle_configmap": "AWS_CA_BUNDLE_CONFIGMAP",
}

func readEnvironment(given source.Credentials, logf func(string, ...any)) (environment, error) {
	given.Vars = credentials.Normalize(given.Vars)
	env := environment{creds: given}
	var err error
	if env.filter, err = readFilter(given); err != nil {
		return environment{}, err
	}
	if env.storage, err = readStorageSpec(given); err != nil {
		return environment{}, err
	}
	if env.storage["type"] == "s3" {
		vars := map[string]string{}
		for key, name := range storageVariables {
			vars[name] = env.storage[key]
		}
		env.creds = credentials.Over(source.Credentials{Vars: credentials.Normalize(vars), From: "the storage spec's Secret"}, given)
	}
	// A bundle may be for another model of the pod. An origin that needs it will say so.
	for _, file := range bundleFiles(env.creds) {
		pem, err := os.ReadFile(file)
		if err != nil {
			logf("going on without a CA bundle: %v", err)
		}
		env.authorities = append(env.authorities, pem)
	}
	env.creds.Vars["KSERVE_OCI_DOCKER_CONFIG"] = cmp.Or(given.Get("KSERVE_OCI_DOCKER_CONFIG"), defaultDockerConfig)
	return env, nil
}

func readStorageSpec(c source.Credentials) (map[string]string, error) {
	storage := map[string]string{}
	for _, name := range []string{"STORAGE_CONFIG", "STORAGE_OVERRIDE_CONFIG"} {
		// Users write false and 0 with or without quotes.
		var fields map[string]any
		// The decoder's error would quote a piece of the Secret.
		if json.Unmarshal([]byte(cmp.Or(c.Get(name), "{}")), &fields) != nil {
			return nil, fault.Permanent(fault.InvalidRequest, "%s is not a JSON object; correct the storage spec or its Secret", name)
		}
		for key, value := range fields {
			if value != nil {
				storage[key] = fmt.Sprint(value)
			}
		}
	}
	return storage, nil
}

// bundleFiles names the files of authorities that KServe's initializer, its libraries or rclone would read.
func bundleFiles(c source.Credentials) []string {
	var files []string
	for _, name := range []string{"AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "RCLONE_CA_CERT"} {
		if file := c.Get(name); file != "" {
			files = append(files, file)
		}
	}
	if c.Get("AWS_CA_BUNDLE") == "" && c.Get("CA_BUNDLE_CONFIGMAP_NAME", "AWS_CA_BUNDLE_CONFIGMAP") != "" {
		files = append(files, filepath.Join(cmp.Or(c.Get("CA_BUNDLE_VOLUME_MOUNT_POINT"), defaultBundleMount), "cabundle.crt"))
	}
	return files
}
