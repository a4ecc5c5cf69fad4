// Package gcstest is a stand-in for Google Cloud Storage's JSON API, its token
// service and the metadata service.
package gcstest

import (
	"bytes"
	"compress/gzip"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
)

// The one bucket, the token that opens it, and the refresh token that gets that.
const (
	Bucket       = "models"
	Token        = "slipway-test-access-token"
	RefreshToken = "slipway-test-refresh-token"
)

// Options say how the bucket is set up.
type Options = buckettest.Options

// Upload says how an object came to be.
type Upload struct {
	// Composed objects have no MD5.
	Composed bool
	// Gzip means Content-Encoding: gzip, which is undone for a client that does not accept it.
	Gzip bool
}

type meta struct {
	Upload
	md5, crc32c string
}

// Server is the stand-in. GCE_METADATA_HOST may name it too.
type Server struct {
	buckettest.Server[meta]
	key    func() *rsa.PrivateKey
	tokens atomic.Int64
}

// New starts a stand-in, which stops when the test ends.
func New(t testing.TB, o Options) *Server {
	s := &Server{key: sync.OnceValue(func() *rsa.PrivateKey {
		key, _ := rsa.GenerateKey(rand.Reader, 1024) // It fails only for a smaller size.
		return key
	})}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", s.exchange)
	mux.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, r *http.Request) {
		s.grant(w, r.Header.Get("Metadata-Flavor") == "Google")
	})
	mux.HandleFunc("GET /storage/v1/b/{bucket}", guard(false, s.bucket))
	mux.HandleFunc("GET /storage/v1/b/{bucket}/o", guard(o.Public, s.list))
	mux.HandleFunc("GET /storage/v1/b/{bucket}/o/{key}", guard(o.Public || o.PublicObjects, s.object))
	s.Start(t, o, mux.ServeHTTP)
	return s
}

// Vars are the variables that lead to the server and open its bucket.
func (s *Server) Vars() map[string]string {
	return map[string]string{"STORAGE_EMULATOR_HOST": s.URL, source.GoogleKeyJSON: s.ServiceAccountKey()}
}

// ServiceAccountKey returns a key file that the server accepts.
func (s *Server) ServiceAccountKey() string {
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.key())})
	return fmt.Sprintf(`{"type": "service_account", "client_email": "reader@example.com", "private_key": %q, "token_uri": %q}`, private, s.URL+"/token")
}

// UserKey returns the key file of a user who signed in with gcloud.
func (s *Server) UserKey() string {
	return fmt.Sprintf(`{"type": "authorized_user", "client_id": "id", "client_secret": "s", "refresh_token": %q, "token_uri": %q}`, RefreshToken, s.URL+"/token")
}

// Tokens counts those that were granted.
func (s *Server) Tokens() int64 { return s.tokens.Load() }

// URI returns that of an object or a directory.
func URI(key string) string { return "gs://" + Bucket + "/" + key }

// Put makes or replaces an object, and returns its URI.
func (s *Server) Put(key string, data []byte) string { return s.Upload(key, data, Upload{}) }

// Upload is Put with a choice of how.
func (s *Server) Upload(key string, data []byte, u Upload) string {
	m := meta{Upload: u, crc32c: buckettest.Sum("crc32c", data)}
	if !u.Composed {
		m.md5 = buckettest.Sum("md5", data)
	}
	s.Store(key, data, m)
	return URI(key)
}

func (s *Server) exchange(w http.ResponseWriter, r *http.Request) {
	assertion := r.FormValue("assertion")
	if dot := strings.LastIndex(assertion, "."); dot > 0 {
		signature, _ := base64.RawURLEncoding.DecodeString(assertion[dot+1:])
		sum := sha256.Sum256([]byte(assertion[:dot]))
		s.grant(w, rsa.VerifyPKCS1v15(&s.key().PublicKey, crypto.SHA256, sum[:], signature) == nil)
		return
	}
	s.grant(w, r.FormValue("refresh_token") == RefreshToken || r.FormValue("subject_token") == RefreshToken)
}

func (s *Server) grant(w http.ResponseWriter, ok bool) {
	w.Header().Set("Content-Type", "application/json")
	if !ok {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": "invalid_grant"}`)
		return
	}
	s.tokens.Add(1)
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, Token)
}

func guard(public bool, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch given := r.Header.Get("Authorization"); {
		case r.PathValue("bucket") != Bucket:
			fail(w, http.StatusNotFound, "notFound")
		case given == "Bearer "+Token, given == "" && public:
			next(w, r)
		default:
			fail(w, http.StatusUnauthorized, "required")
		}
	}
}

func fail(w http.ResponseWriter, status int, reason string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error": {"code": %d, "errors": [{"reason": %q}]}}`, status, reason)
}

func (s *Server) bucket(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"versioning": {"enabled": %t}}`, s.Versioned)
}

type resource struct {
	Name       string `json:"name"`
	Size       int    `json:"size,string"`
	Generation int64  `json:"generation,string"`
	MD5        string `json:"md5Hash,omitempty"`
	CRC32C     string `json:"crc32c"`
}

func describe(o buckettest.Object[meta]) resource {
	return resource{o.Key, len(o.Data), o.Version, o.Meta.md5, o.Meta.crc32c}
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	page, next := s.Page(r.FormValue("prefix"), r.FormValue("pageToken"))
	result := struct {
		Items []resource `json:"items,omitempty"`
		Next  string     `json:"nextPageToken,omitempty"`
	}{Next: next}
	for _, o := range page {
		result.Items = append(result.Items, describe(o))
	}
	_ = json.NewEncoder(w).Encode(result)
}

func (s *Server) object(w http.ResponseWriter, r *http.Request) {
	o, ok := s.Find(r.PathValue("key"), r.FormValue("generation"))
	switch {
	case !ok:
		fail(w, http.StatusNotFound, "notFound")
	case r.FormValue("alt") != "media":
		_ = json.NewEncoder(w).Encode(describe(o))
	case o.Meta.Gzip && !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip"):
		if plain, err := gzip.NewReader(bytes.NewReader(o.Data)); err == nil {
			_, _ = io.Copy(w, plain)
		}
	default:
		if o.Meta.Gzip {
			w.Header().Set("Content-Encoding", "gzip")
		}
		w.Header().Set("X-Goog-Generation", strconv.FormatInt(o.Version, 10))
		s.Send(w, r, o.Data)
	}
}
