package spec

import (
	"cmp"
	_ "crypto/sha256" // name checks a digest only if its algorithm is linked in
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/google/go-containerregistry/pkg/name"
)

var (
	sha256Form = regexp.MustCompile(`^[0-9a-f]{64}$`)
	digestForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	// uriPassword does not rely on url.Parse, which fails on many passwords and on some schemes' hosts.
	uriPassword = regexp.MustCompile(`^\s*[a-zA-Z][a-zA-Z0-9+.-]*://([^/?#]*:[^/?#]*@|[^?#]*@https?://[^/?#]*@)`)
)

func (r *report) models(s ServiceSpec, o Options) {
	if len(s.Models) > o.maxModels() {
		r.errs.tooLarge = true
		r.add("spec.models", "has %d models, more than the limit of %d (limits.models)", len(s.Models), o.maxModels())
		return
	}
	first := map[string]string{}
	var mounts []mount
	for i, m := range s.WithDefaults().Models {
		at := itemPath("spec.models", i)
		r.model(at, m, s, o)
		repeated := first[m.Name] != "" && m.Name != ""
		if repeated {
			r.add(at+".name", "duplicate name %q, also in %s", clip(m.Name), first[m.Name])
		} else {
			first[m.Name] = at
		}
		// The default mount of a repeated or missing name would only report that again.
		if s.Models[i].MountPath != "" || (!repeated && m.Name != "") {
			mounts = r.addMount(mounts, mount{model: at, dir: path.Clean(m.MountPath)})
		}
	}
}

func (r *report) model(at string, m Model, s ServiceSpec, o Options) {
	r.label(at+".name", m.Name)
	// With neither, it may be one of the Bento's, which only the planner can tell.
	ofBento := s.hasBento() && m.URI+m.External == ""
	if !ofBento {
		r.exactlyOne(at, choice{"uri", m.URI != ""}, choice{"external", m.External != ""})
	}
	r.uri(at+".uri", m.URI, o)
	r.externalKey(at+".external", m.External)
	r.subdomain(at+".secret", m.Secret)
	r.globs(at+".include", m.Include)
	r.globs(at+".exclude", m.Exclude)
	if m.SHA256 != "" && !sha256Form.MatchString(m.SHA256) {
		r.add(at+".sha256", "must be 64 hex digits with no prefix, as sha256sum prints them")
	}
	if m.Digest != "" && !digestForm.MatchString(m.Digest) {
		r.add(at+".digest", "must be sha256: and 64 hex digits, as `slipway status` shows it")
	}
	oneOf(r, at+".layout", m.Layout, LayoutHubCache, LayoutHubCacheEntry)
	if (m.Layout == LayoutHubCache || m.Layout == LayoutHubCacheEntry) && (m.Unpack || m.URI != "" && m.Scheme() != "hf") {
		r.add(at+".layout", "%s is for an hf:// model, with no unpack", m.Layout)
	}
	r.delivery(at+".delivery", m.Delivery)
	oneOf(r, at+".compression", m.Compression, CompressionNone, CompressionGzip, CompressionZstd, CompressionEstargz)
	delivery := m.Delivery
	if s.hasBento() {
		delivery = cmp.Or(delivery, s.Build.ModelDelivery)
	}
	if m.Compression != "" && delivery != DeliveryBake && delivery != DeliveryImage {
		r.add(at+".compression", "is for the deliveries bake and image; set one of them, or take it out")
	}
}

func (r *report) delivery(at string, delivery Delivery) {
	oneOf(r, at, delivery, DeliveryVolume, DeliveryInit, DeliveryBake, DeliveryImage)
}

func (r *report) globs(at string, patterns []string) {
	for i, pattern := range patterns {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			r.add(itemPath(at, i), `%q is not a valid glob, such as "*.json" or "onnx/**"`, clip(pattern))
		}
	}
}

type mount struct{ model, dir string }

// addMount returns mounts with m, if m may join them.
func (r *report) addMount(mounts []mount, m mount) []mount {
	at := m.model + ".mountPath"
	switch {
	case !path.IsAbs(m.dir) || strings.ContainsFunc(m.dir, unicode.IsControl):
		r.add(at, "%q is not an absolute path", clip(m.dir))
		return mounts
	case m.dir == "/" || m.dir == "/app":
		r.add(at, "a model at %s would hide the service's code; use a directory of its own, such as /models", m.dir)
		return mounts
	}
	for _, other := range mounts {
		if strings.HasPrefix(m.dir+"/", other.dir+"/") || strings.HasPrefix(other.dir, m.dir+"/") {
			r.add(at, "%q overlaps %q, where %s is mounted", clip(m.dir), clip(other.dir), other.model)
			return mounts
		}
	}
	return append(mounts, m)
}

// uri never repeats a URI, which may hold a credential. Which schemes exist is the planner's to say.
func (r *report) uri(at, uri string, o Options) {
	scheme, rest, _ := strings.Cut(uri, "://")
	switch scheme = strings.ToLower(scheme); {
	case uri == "":
	case uriPassword.MatchString(uri):
		r.credential(at, "a password")
	case uri != strings.TrimSpace(uri) || strings.ContainsFunc(uri, unicode.IsControl):
		r.add(at, "must be one line with no space at either end")
	case IsLocalPath(uri):
		if !o.LocalPaths {
			r.add(at, "is a local path, which only the CLI can read; `slipway upload -f FILE` uploads it and prints a document to send instead")
		}
	case rest == "":
		r.add(at, "names nothing after %s://", clip(scheme))
	case scheme == "upload" && !digestForm.MatchString(rest):
		r.add(at, "must be upload://sha256: and 64 hex digits, as `slipway upload` prints it")
	case scheme == "pvc":
		claim, dir, _ := strings.Cut(rest, "/")
		if r.subdomain(at, claim); claim == "" || slices.Contains(strings.Split(dir, "/"), "..") {
			r.add(at, "must be pvc://CLAIM or pvc://CLAIM/PATH, with no .. in the path")
		}
	case scheme == "http" || scheme == "https":
		if u, err := url.Parse(uri); err != nil || u.Hostname() == "" {
			r.add(at, "is not a valid URL; check its host, port and %% escapes")
		} else if u.User != nil {
			r.credential(at, "a user name or token")
		}
	}
}

func (r *report) credential(at, what string) {
	r.add(at, "holds %s; documents are stored as sent and shown to others, so keep credentials in a Secret", what)
}

func (r *report) imageRef(at, ref string) {
	if ref == "" {
		return
	}
	if _, err := name.ParseReference(ref); err == nil && !strings.Contains(ref, "://") {
		return
	}
	if uriPassword.MatchString(ref) || (strings.Contains(ref, "/") && uriPassword.MatchString("oci://"+ref)) {
		r.credential(at, "a password")
		return
	}
	r.add(at, "is not a valid image reference: use [HOST/]REPOSITORY[:TAG][@sha256:HEX], with a lower-case repository and no scheme")
}
