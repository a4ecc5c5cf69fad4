package protocol

import (
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// maxDecodings is more than any chain of proxies undoes.
const maxDecodings = 4

var percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// Guard answers a load or an unload itself, and reports whether the request may go on to the server.
func Guard(p spec.LoadProtocol, w http.ResponseWriter, r *http.Request) bool {
	if IsControl(p, r) {
		http.Error(w, "slipway: models are loaded and unloaded through AttachedModels", http.StatusForbidden)
		return false
	}
	// After this upgrade, further requests would pass unseen.
	if strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Upgrade"), ",")), "h2c") {
		r.Header.Del("Upgrade")
	}
	return true
}

// IsControl reports whether a server might take the request for a load or an unload. Servers differ
// in how they read a path, so it tries each reading: decoded or not, with dot segments resolved or not.
func IsControl(p spec.LoadProtocol, r *http.Request) bool {
	isControl := adapters[p].isControl
	if isControl == nil {
		return false
	}
	spelt := r.URL.Opaque + r.URL.EscapedPath()
	for range maxDecodings {
		plain := plainPath(spelt)
		if isControl(r.Method, plain) || isControl(r.Method, path.Clean(plain)+"/") {
			return true
		}
		if !percentEscape.MatchString(spelt) {
			return false
		}
		// url.PathUnescape would give up at one bad escape, where servers go on.
		spelt = percentEscape.ReplaceAllStringFunc(spelt, func(escape string) string {
			code, _ := strconv.ParseUint(escape[1:], 16, 8)
			return string([]byte{byte(code)})
		})
	}
	return true
}

// plainPath has no capitals, no empty segments, and nothing in a segment that a server may ignore.
func plainPath(spelt string) string {
	var plain strings.Builder
	for segment := range strings.FieldsFuncSeq(strings.ToLower(spelt), func(r rune) bool { return r == '/' || r == '\\' }) {
		if end := strings.IndexAny(segment, ";?#\x00"); end >= 0 {
			segment = segment[:end]
		}
		if segment = strings.TrimSpace(segment); segment != "" {
			plain.WriteString("/" + segment)
		}
	}
	return plain.String() + "/"
}
