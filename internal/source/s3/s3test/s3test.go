// Package s3test runs S3 servers for tests: a stand-in, and SeaweedFS.
package s3test

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
)

// The one bucket, and the keys that open it.
const (
	Bucket    = "models"
	AccessKey = "slipway-test-access-key"
	SecretKey = "slipway-test-secret-key"
)

// Options say how the bucket is set up.
type Options struct {
	Public, PublicObjects, Versioned bool
	// DenyVersions refuses reads by version id, like a policy without s3:GetObjectVersion.
	DenyVersions bool
	PageSize     int
	// Region is where requests must be signed for. The default is us-east-1.
	Region string
}

// Upload says how an object came to be.
type Upload struct {
	// Checksum is the algorithm of its additional checksum, as source.NewHash names it.
	Checksum string
	// Parts are the sizes of a multipart upload's parts.
	Parts []int
	// FullObject means that a multipart upload's checksum is of its bytes, not of its parts' checksums.
	FullObject bool
	// Header is sent with the object, over what the stand-in would send.
	Header http.Header
}

type meta struct {
	Upload
	etag, checksum string
}

// Server is a stand-in for S3, in path style. It checks a signature's access key and region, not its sum.
type Server struct {
	buckettest.Server[meta]
	options Options
}

// New starts a stand-in, which stops when the test ends.
func New(t testing.TB, o Options) *Server {
	o.Region = cmp.Or(o.Region, "us-east-1")
	s := &Server{options: o}
	s.Start(t, buckettest.Options{Public: o.Public, PublicObjects: o.PublicObjects, Versioned: o.Versioned, PageSize: o.PageSize}, s.serve)
	return s
}

// Vars are the variables that lead to the server and open its bucket.
func (s *Server) Vars() map[string]string { return vars(s.URL) }

func vars(endpoint string) map[string]string {
	return map[string]string{"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey}
}

// URI returns that of an object or a directory.
func URI(key string) string { return "s3://" + Bucket + "/" + key }

// Put makes or replaces an object, and returns its URI.
func (s *Server) Put(key string, data []byte) string { return s.Upload(key, data, Upload{}) }

// Upload is Put with a choice of how.
func (s *Server) Upload(key string, data []byte, u Upload) string {
	m := meta{Upload: u, etag: fmt.Sprintf(`"%x"`, md5.Sum(data))}
	if u.Parts != nil {
		m.etag = fmt.Sprintf(`"%x-%d"`, sum("md5", data, u.Parts), len(u.Parts))
	}
	switch {
	case u.Checksum == "":
	case u.Parts == nil || u.FullObject:
		m.checksum = base64.StdEncoding.EncodeToString(sum(u.Checksum, data, nil))
	default:
		m.checksum = fmt.Sprintf("%s-%d", base64.StdEncoding.EncodeToString(sum(u.Checksum, data, u.Parts)), len(u.Parts))
	}
	s.Store(key, data, m)
	return URI(key)
}

func sum(algorithm string, data []byte, parts []int) []byte {
	h := source.NewHash(algorithm, 0)
	if parts == nil {
		h.Write(data)
	}
	for _, size := range parts {
		h.Write(sum(algorithm, data[:size], nil))
		data = data[size:]
	}
	return h.Sum(nil)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	name, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	_, scope, signed := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	switch {
	case name != Bucket:
		fail(w, http.StatusNotFound, "NoSuchBucket")
	case signed && !strings.Contains(scope, "/"+s.options.Region+"/s3/"):
		w.Header().Set("X-Amz-Bucket-Region", s.options.Region)
		fail(w, http.StatusMovedPermanently, "PermanentRedirect")
	case signed && !strings.HasPrefix(scope, AccessKey+"/"):
		fail(w, http.StatusForbidden, "InvalidAccessKeyId")
	case !signed && !s.Public && (key == "" || !s.PublicObjects), s.options.DenyVersions && r.URL.Query().Has("versionId"):
		fail(w, http.StatusForbidden, "AccessDenied")
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		fail(w, http.StatusMethodNotAllowed, "MethodNotAllowed")
	case key == "":
		s.list(w, r)
	default:
		s.object(w, r, key)
	}
}

func fail(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	type entry struct {
		Key, ETag, LastModified string
		Size                    int
	}
	page, next := s.Page(r.URL.Query().Get("prefix"), r.URL.Query().Get("continuation-token"))
	result := struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		IsTruncated           bool
		NextContinuationToken string `xml:",omitempty"`
		Contents              []entry
	}{IsTruncated: next != "", NextContinuationToken: next}
	for _, o := range page {
		result.Contents = append(result.Contents, entry{o.Key, o.Meta.etag, "2026-01-01T00:00:00Z", len(o.Data)})
	}
	_ = xml.NewEncoder(w).Encode(result)
}

func (s *Server) object(w http.ResponseWriter, r *http.Request, key string) {
	query, h := r.URL.Query(), w.Header()
	o, ok := s.Find(key, query.Get("versionId"))
	if !ok {
		code := "NoSuchKey"
		if query.Has("versionId") {
			code = "NoSuchVersion"
		}
		fail(w, http.StatusNotFound, code)
		return
	}
	m := o.Meta
	h.Set("ETag", m.etag)
	if s.Versioned {
		h.Set("X-Amz-Version-Id", strconv.FormatInt(o.Version, 10))
	}
	if m.checksum != "" && r.Header.Get("X-Amz-Checksum-Mode") == "ENABLED" && r.Header.Get("Range") == "" {
		h.Set("X-Amz-Checksum-"+m.Checksum, m.checksum)
		h.Set("X-Amz-Checksum-Type", "FULL_OBJECT")
		if m.Parts != nil && !m.FullObject {
			h.Set("X-Amz-Checksum-Type", "COMPOSITE")
		}
	}
	if number, _ := strconv.Atoi(query.Get("partNumber")); number > 0 && number <= len(m.Parts) {
		var start int
		for _, size := range m.Parts[:number-1] {
			start += size
		}
		h.Set("X-Amz-Mp-Parts-Count", strconv.Itoa(len(m.Parts)))
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", start, start+m.Parts[number-1]-1))
	}
	maps.Copy(h, m.Header)
	s.Send(w, r, o.Data)
}
