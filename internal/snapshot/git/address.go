// Package git reads one commit of a repository over git's smart HTTP protocol.
package git

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/web"
)

// HostVariable lists the hosts for which a login is meant, with commas between them.
const HostVariable = "GIT_HOST"

var fullCommit = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)

// Takes reports whether a URI names a repository, even by a protocol that is not read.
func Takes(uri string) bool {
	scheme, rest, isURL := strings.Cut(strings.ToLower(uri), "://")
	if !isURL {
		return false
	}
	if scheme == "http" || scheme == "https" {
		_, file, _ := strings.Cut(rest[:strings.IndexAny(rest+"#", "?#")], "/")
		return strings.HasSuffix(strings.TrimRight(file, "/"), ".git")
	}
	return scheme == "git" || scheme == "ssh" || strings.HasPrefix(scheme, "git+")
}

// Address is URL#REF:SUBDIR.
type Address struct {
	URL *url.URL
	// Ref is HEAD, and Subdir is ".", where the URI has none.
	Ref, Subdir string
}

// Parse reads a URI that [Takes] accepts.
func Parse(uri string) (Address, error) {
	repository, fragment, _ := strings.Cut(uri, "#")
	if strings.HasPrefix(strings.ToLower(repository), "git+") {
		repository = repository[len("git+"):]
	}
	name := source.Redact(uri)
	if scheme, _, _ := strings.Cut(strings.ToLower(repository), "://"); scheme != "http" && scheme != "https" {
		return Address{}, fault.Permanent(fault.Unsupported,
			"%s: git is read over HTTP(S) only; write https://HOST/PATH.git, and for a private repository put GIT_TOKEN in the Secret that build.contextSecret names", name)
	}
	u, err := url.Parse(repository)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" {
		return Address{}, fault.Permanent(fault.InvalidSource, "%s is not a git URL with no query; write https://HOST/PATH.git#REF:SUBDIR", name)
	}
	ref, subdir := splitFragment(fragment)
	a := Address{URL: u, Ref: cmp.Or(ref, "HEAD"), Subdir: path.Clean(strings.TrimLeft(subdir, "/"))}
	if !filepath.IsLocal(a.Subdir) {
		return Address{}, fault.Permanent(fault.InvalidSource, "%s: the directory %.200q lies outside the repository", name, subdir)
	}
	return a, nil
}

func splitFragment(fragment string) (ref, subdir string) {
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	ref, subdir, _ = strings.Cut(fragment, ":")
	return ref, subdir
}

// At returns the URI with a commit in place of its ref.
func At(uri, commit string) string {
	repository, fragment, _ := strings.Cut(uri, "#")
	if _, subdir := splitFragment(fragment); subdir != "" {
		commit += ":" + (&url.URL{Fragment: subdir}).EscapedFragment()
	}
	return repository + "#" + commit
}

// Name is the repository as messages show it.
func (a Address) Name() string { return source.Redact(a.URL.String()) }

// MeantFor reports whether GIT_HOST names the URL's host. A bare host stands for HTTPS.
func MeantFor(c source.Credentials, u *url.URL) bool {
	for host := range strings.SplitSeq(c.Get(HostVariable), ",") {
		if host = strings.TrimSpace(host); !strings.Contains(host, "://") {
			host = "https://" + host
		}
		if listed, err := url.Parse(host); err == nil && web.SameOrigin(listed, u) {
			return true
		}
	}
	return false
}

// authorization is the header for the repository, or "". A Secret that a document names is meant
// for that document's repository. The environment serves every document, and so must name its hosts.
func (a Address) authorization(c source.Credentials) string {
	if (c.Ambient || c.Get(HostVariable) != "") && !MeantFor(c, a.URL) {
		return ""
	}
	user, password := c.Get("GIT_USERNAME"), c.Get("GIT_TOKEN", "GIT_PASSWORD")
	if !c.Ambient { // The keys of a kubernetes.io/basic-auth Secret.
		user, password = cmp.Or(user, c.Get("username")), cmp.Or(password, c.Get("password"))
	}
	if user+password == "" {
		return ""
	}
	// GitHub wants this name with an app's token, and other forges take any.
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(cmp.Or(user, "x-access-token")+":"+password))
}
