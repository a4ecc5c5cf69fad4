//go:build e2e && linux

package faults

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

const registryUser = "slipway"

var uploadPath = regexp.MustCompile(`^/v2/([^/]+)/([a-z0-9-]+)/blobs/uploads/(.+)$`)

// front stands before a real registry. It wants a password, fails on demand, and notes all that is pushed.
type front struct {
	ailing
	address string
	site    *site
	proxy   *httputil.ReverseProxy
	// begun holds when the first bytes of each upload came.
	begun sync.Map
}

func (s *site) newFront(registry string) *front {
	f := &front{site: s, proxy: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})}
	f.proxy.ErrorLog = log.New(io.Discard, "", 0)
	f.next = http.HandlerFunc(f.answer)
	f.address = serve(s.t, s.target.host(), f)
	return f
}

func (f *front) answer(w http.ResponseWriter, r *http.Request) {
	if user, password, _ := r.BasicAuth(); user != registryUser || password != secrets[registryPassword] {
		w.Header().Set("WWW-Authenticate", `Basic realm="faults"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	began := time.Now()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	if r.Body = io.NopCloser(bytes.NewReader(body)); len(body) > 0 {
		f.site.journal.output("what was pushed to "+r.URL.Path, bytes.ReplaceAll(unpacked(body), f.site.origin.replica, nil))
	}
	proxy := *f.proxy
	if upload := uploadPath.FindStringSubmatch(r.URL.Path); upload != nil {
		first, _ := f.begun.LoadOrStore(upload[3], began)
		proxy.ModifyResponse = func(response *http.Response) error {
			if r.Method == http.MethodPut && response.StatusCode == http.StatusCreated {
				f.note(promises.Upload{Ref: events.ModelService(upload[1], upload[2]), Digest: r.URL.Query().Get("digest"), Began: first.(time.Time), Ended: time.Now()})
			}
			return nil
		}
	}
	proxy.ServeHTTP(w, r)
}

func (f *front) note(upload promises.Upload) {
	f.site.journal.write(func(h *promises.History) { h.Uploads = append(h.Uploads, upload) })
}

// unpacked is a blob as a reader of the image would see it.
func unpacked(blob []byte) []byte {
	var reader io.Reader = bytes.NewReader(blob)
	if bytes.HasPrefix(blob, []byte("\x28\xb5\x2f\xfd")) {
		decoder := must(zstd.NewReader(reader))
		defer decoder.Close()
		reader = decoder
	} else if bytes.HasPrefix(blob, []byte("\x1f\x8b\x08")) {
		reader = must(gzip.NewReader(reader))
	}
	return must(io.ReadAll(reader))
}
