package azure

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// storageHost matches an account's name, its service and its cloud's suffix.
var storageHost = regexp.MustCompile(`^([a-z0-9]+)(?:-secondary)?(?:\.z\d+)?\.(blob|file)\.` +
	`(core\.windows\.net|storage\.azure\.net|core\.chinacloudapi\.cn|core\.usgovcloudapi\.net)$`)

const publicCloud = "core.windows.net"

// account is a storage account. Its name is unique only in its cloud.
type account struct{ name, cloud string }

// accountOf returns the zero account for a host that is not Azure's.
func accountOf(host string) (a account, service string) {
	match := storageHost.FindStringSubmatch(strings.ToLower(host))
	if match == nil {
		return account{}, ""
	}
	if a = (account{match[1], match[3]}); a.cloud == "storage.azure.net" {
		a.cloud = publicCloud
	}
	return a, match[2]
}

// address is a container, and the query that a URL gave for it.
type address struct {
	account
	host, container, query string
}

// Takes reports whether a URI is Azure Storage's.
func Takes(uri string) bool {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return false
	}
	_, service := accountOf(u.Hostname())
	return service != ""
}

// parse reads a URI that Takes accepts.
func parse(uri string) (address, bucket.Location, error) {
	u, _ := url.Parse(uri)
	name := source.Redact(uri)
	a, service := accountOf(u.Hostname())
	if service == "file" {
		return address{}, bucket.Location{}, fault.Permanent(fault.Unsupported,
			"%s is in Azure Files, which Slipway does not read; mount the share as a claim and use pvc://, or copy the model to Blob Storage", name)
	}
	at, err := bucket.Locate(name, strings.TrimPrefix(u.Path, "/"))
	return address{account: a, host: strings.ToLower(u.Hostname()), container: at.Bucket, query: u.RawQuery}, at, err
}
