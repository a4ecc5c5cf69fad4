// Package credentials turns the Secrets, annotations and rclone remotes that
// KServe and Seldon know into the variables that sources read.
package credentials

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// Secret is the content of a Kubernetes Secret.
type Secret struct {
	Name string
	Data map[string][]byte
}

// aliases maps other names of a Secret's keys to variables. A key with the variable's own name wins.
var aliases = map[string]string{
	"awsAccessKeyID":                      "AWS_ACCESS_KEY_ID",
	"awsSecretAccessKey":                  "AWS_SECRET_ACCESS_KEY",
	"USE_SSL":                             "S3_USE_HTTPS",
	"gcloud-application-credentials.json": source.GoogleKeyJSON,
	"AZ_SUBSCRIPTION_ID":                  "AZURE_SUBSCRIPTION_ID",
	"AZ_TENANT_ID":                        "AZURE_TENANT_ID",
	"AZ_CLIENT_ID":                        "AZURE_CLIENT_ID",
	"AZ_CLIENT_SECRET":                    "AZURE_CLIENT_SECRET",
	"HUGGING_FACE_HUB_TOKEN":              "HF_TOKEN",
	".dockerconfigjson":                   source.DockerConfigJSON,
}

const headersSuffix = "-headers"

// ReadSecret reads a Secret that is mounted at dir, and names it after dir.
func ReadSecret(dir string) (Secret, error) {
	s := Secret{Name: filepath.Base(dir), Data: map[string][]byte{}}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// The kubelet keeps the files in ..data, and links to them. No key starts with two dots.
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "..") {
			s.Data[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		return Secret{}, fault.Permanent(fault.CredentialsNotFound, "cannot read the Secret %s: %w", s.Name, err)
	}
	return s, nil
}

// variables keeps every key too, since Seldon gives a whole Secret as the environment.
func (s Secret) variables() map[string]string {
	vars := map[string]string{}
	for key, value := range s.Data {
		vars[key] = string(value)
	}
	return Normalize(vars)
}

// Normalize returns the variables under the names that sources read, without
// empty ones and without the line break that `echo | base64` leaves in a value.
func Normalize(given map[string]string) map[string]string {
	vars := map[string]string{}
	for name, value := range given {
		if value = strings.TrimRight(value, "\r\n"); value != "" {
			vars[name] = value
		}
	}
	for alias, name := range aliases {
		set(vars, name, cmp.Or(vars[name], vars[alias]))
		delete(vars, alias)
	}
	if legacy := vars[".dockercfg"]; legacy != "" {
		vars[source.DockerConfigJSON] = cmp.Or(vars[source.DockerConfigJSON], `{"auths":`+legacy+`}`)
	}
	if host := strings.TrimSpace(vars["https-host"]); host != "" {
		set(vars, strings.ToLower(host)+headersSuffix, vars["headers"])
	}
	for _, key := range []string{".dockercfg", "https-host", "headers"} {
		delete(vars, key)
	}
	set(vars, "AWS_ENDPOINT_URL", endpointURL(cmp.Or(vars["AWS_ENDPOINT_URL"], vars["S3_ENDPOINT"]), vars["S3_USE_HTTPS"]))
	return vars
}

// Environment is [source.Environment], normalized: a pod's variables come from Secrets too.
func Environment() source.Credentials {
	c := source.Environment()
	c.Vars = Normalize(c.Vars)
	return c
}

// FromSecrets returns what the Secrets hold. The settings belong to the first,
// and win over its keys. All that concerns one service, such as S3, comes from
// the first Secret that has any of it, so that no key meets another's endpoint.
func FromSecrets(settings map[string]string, secrets ...Secret) source.Credentials {
	c := source.Credentials{Vars: map[string]string{}}
	if len(secrets) == 0 {
		settle(c.Vars, settings)
		return c
	}
	var names []string
	for i, s := range secrets {
		vars := s.variables()
		if i == 0 {
			settle(vars, settings)
		}
		taken := map[string]bool{}
		for name := range c.Vars {
			taken[groupOf(name)] = true
		}
		maps.DeleteFunc(vars, func(name, _ string) bool { return taken[groupOf(name)] })
		maps.Copy(c.Vars, vars)
		names = append(names, s.Name)
	}
	c.From = "the Secret " + names[0]
	if len(names) > 1 {
		c.From = "the Secrets " + strings.Join(names, ", ")
	}
	return c
}

// Over lays top over under, which is a process's environment. Where top has a key
// or an endpoint for a service, under's keys for it are dropped; its identity stays.
func Over(top, under source.Credentials) source.Credentials {
	c := source.Credentials{Vars: map[string]string{}, Ambient: under.Ambient, Metadata: under.Metadata, From: cmp.Or(top.From, under.From)}
	maps.Copy(c.Vars, under.Vars)
	for _, s := range services {
		if top.Get(s.endpoints...) != "" {
			drop(c.Vars, s.endpoints)
			drop(c.Vars, s.keys)
		}
		if top.Get(s.keys...) != "" {
			drop(c.Vars, s.keys)
		}
		if top.Get(s.regions...) != "" {
			drop(c.Vars, s.regions)
		}
	}
	maps.Copy(c.Vars, top.Vars)
	return c
}

func set(vars map[string]string, name, value string) {
	if value != "" {
		vars[name] = value
	}
}

func drop(vars map[string]string, names []string) {
	for _, name := range names {
		delete(vars, name)
	}
}
