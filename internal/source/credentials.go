package source

import (
	"cmp"
	"net/http"
	"os"
	"strings"
)

// Names of [Credentials] whose usual form is a file, which a Secret cannot name.
const (
	// GoogleKeyJSON holds what GOOGLE_APPLICATION_CREDENTIALS would point at.
	GoogleKeyJSON = "GOOGLE_APPLICATION_CREDENTIALS_JSON"
	// DockerConfigJSON holds a Docker config.json.
	DockerConfigJSON = "DOCKER_AUTH_CONFIG"
)

// Credentials are all that a source may present to an origin. The zero value is anonymous.
type Credentials struct {
	// Vars go by the names of the environment variables that vendors' tools and KServe read.
	Vars map[string]string
	// Ambient means that this process acts as the model's owner, so that its files
	// (such as ~/.aws) and its cloud identity may be used too. Without it, a source
	// reads nothing but Vars: no environment, no file and no metadata service.
	Ambient bool
	// Metadata reaches the cloud's metadata service, for an ambient identity. That service is
	// link-local, so the transport for origins refuses it. No URI can lead a request here.
	Metadata *http.Transport
	// From names where they came from, such as "the Secret bucket-keys", for messages.
	From string
	// Field is where a document would name a Secret for them, if not in a model's secret.
	Field string
}

// Environment returns the credentials of the user who runs this process.
func Environment() Credentials {
	c := Credentials{Vars: map[string]string{}, Ambient: true, Metadata: &http.Transport{DisableKeepAlives: true}, From: "the environment"}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		c.Vars[name] = value
	}
	return c
}

// Get returns the value of the first of the names that has one.
func (c Credentials) Get(names ...string) string {
	for _, name := range names {
		if value := c.Vars[name]; value != "" {
			return value
		}
	}
	return ""
}

// Advice ends the message of a refusal. what names the variables that would help.
func (c Credentials) Advice(what string) string {
	if c.From == "" {
		return "name a Secret that has " + what + " in " + cmp.Or(c.Field, "the model's secret")
	}
	return "check " + what + " in " + c.From
}
