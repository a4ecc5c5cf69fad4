// Package azuretest is a stand-in for Azure Blob Storage and its token service.
package azuretest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
)

// The one container, and what opens it.
const (
	Account   = "slipwaytest"
	Container = "models"
	Key       = "c2xpcHdheS10ZXN0LWFjY291bnQta2V5"
	Signature = "slipway-test-signature"
	SAS       = "sv=2024-11-04&sr=c&sp=rl&sig=" + Signature
	Token     = "slipway-test-access-token"
	// An application gets Token with its ClientSecret or its FederatedToken.
	Tenant         = "test-tenant"
	ClientID       = "test-client"
	ClientSecret   = "slipway-test-client-secret"
	FederatedToken = "slipway-test-federated-token"
)

// Options say how the container is set up.
type Options = buckettest.Options

// Upload says how a blob came to be.
type Upload struct {
	// Blocks means that it was put together from blocks, and has no MD5.
	Blocks bool
	// Directory means that it stands for one, in a hierarchical namespace.
	Directory bool
	// Encoding is its Content-Encoding.
	Encoding string
}

type meta struct {
	Upload
	md5 string
}

// Server is the stand-in. AZURE_AUTHORITY_HOST may name its URL too.
type Server struct {
	buckettest.Server[meta]
}

// New starts a stand-in, which stops when the test ends.
func New(t testing.TB, o Options) *Server {
	s := &Server{}
	s.Start(t, o, s.serve)
	return s
}

// Endpoint is the account's, in Azurite's form.
func (s *Server) Endpoint() string { return s.URL + "/" + Account }

// Vars are the variables that lead to the server and open its container.
func (s *Server) Vars() map[string]string {
	return map[string]string{"AZURE_SERVICE_URL": s.Endpoint(), "AZURE_STORAGE_ACCESS_KEY": Key}
}

// URI returns that of a blob or a directory. It leads to a stand-in only with AZURE_SERVICE_URL.
func URI(key string) string {
	return (&url.URL{Scheme: "https", Host: Account + ".blob.core.windows.net", Path: "/" + Container + "/" + key}).String()
}

// Put makes or replaces a blob, and returns its URI.
func (s *Server) Put(key string, data []byte) string { return s.Upload(key, data, Upload{}) }

// Upload is Put with a choice of how.
func (s *Server) Upload(key string, data []byte, u Upload) string {
	m := meta{Upload: u}
	if !u.Blocks {
		m.md5 = buckettest.Sum("md5", data)
	}
	s.Store(key, data, m)
	return URI(key)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/"+Tenant+"/oauth2/v2.0/token" {
		grant(w, r)
		return
	}
	name, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"+Account+"/"), "/")
	query, given := r.URL.Query(), r.Header.Get("Authorization")
	anonymous := given == "" && !query.Has("sig")
	blobOnly := query.Get("sr") == "b" && (key == "" || query.Has("versionid"))
	switch {
	case anonymous && !s.Public && (key == "" || !s.PublicObjects):
		fail(w, http.StatusNotFound, "ResourceNotFound")
	case !anonymous && given != "Bearer "+Token && given != sharedKey(r) && query.Get("sig") != Signature, blobOnly:
		fail(w, http.StatusForbidden, "AuthenticationFailed")
	case name != Container:
		fail(w, http.StatusNotFound, "ContainerNotFound")
	case key == "":
		s.list(w, query)
	default:
		s.blob(w, r, key)
	}
}

// sharedKey returns the Authorization that Key gives a request with no body.
func sharedKey(r *http.Request) string {
	lines := []string{r.Method, "", "", "", "", "", "", "", r.Header.Get("If-Match"), "", "", r.Header.Get("Range")}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+r.Header.Get(name))
		}
	}
	lines = append(lines, "/"+Account+r.URL.EscapedPath())
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	key, _ := base64.StdEncoding.DecodeString(Key)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join(lines, "\n")))
	return "SharedKey " + Account + ":" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func grant(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	proven := r.FormValue("client_secret") == ClientSecret || r.FormValue("client_assertion") == FederatedToken
	if !proven || r.FormValue("client_id") != ClientID || r.FormValue("scope") != "https://storage.azure.com/.default" {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, r.Form.Encode())
		return
	}
	fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, Token)
}

func fail(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
}

func (s *Server) versionID(o buckettest.Object[meta]) string {
	if !s.Versioned {
		return ""
	}
	return strconv.FormatInt(o.Version, 10)
}

func etag(o buckettest.Object[meta]) string { return fmt.Sprintf("0x8D%013X", o.Version) }

func (s *Server) list(w http.ResponseWriter, query url.Values) {
	type entry struct {
		Name      string
		VersionID string `xml:"VersionId,omitempty"`
		Size      int    `xml:"Properties>Content-Length"`
		ETag      string `xml:"Properties>Etag"`
		MD5       string `xml:"Properties>Content-MD5"`
		Folder    bool   `xml:"Metadata>hdi_isfolder,omitempty"`
	}
	page, next := s.Page(query.Get("prefix"), query.Get("marker"))
	result := struct {
		XMLName    xml.Name `xml:"EnumerationResults"`
		Blobs      []entry  `xml:"Blobs>Blob"`
		NextMarker string
	}{NextMarker: next}
	for _, o := range page {
		folder := o.Meta.Directory && strings.Contains(query.Get("include"), "metadata")
		result.Blobs = append(result.Blobs, entry{o.Key, s.versionID(o), len(o.Data), etag(o), o.Meta.md5, folder})
	}
	w.Header().Set("Content-Type", "application/xml")
	_ = xml.NewEncoder(w).Encode(result)
}

func (s *Server) blob(w http.ResponseWriter, r *http.Request, key string) {
	o, ok := s.Find(key, r.URL.Query().Get("versionid"))
	if !ok {
		fail(w, http.StatusNotFound, "BlobNotFound")
		return
	}
	set := func(name, value string) {
		if value != "" {
			w.Header().Set(name, value)
		}
	}
	set("ETag", `"`+etag(o)+`"`)
	set("X-Ms-Version-Id", s.versionID(o))
	set("Content-Encoding", o.Meta.Encoding)
	if o.Meta.Directory {
		set("X-Ms-Meta-Hdi_isfolder", "true")
	}
	if byteRange := r.Header.Get("X-Ms-Range"); byteRange != "" {
		r.Header.Set("Range", byteRange)
	} else {
		set("Content-MD5", o.Meta.md5)
	}
	s.Send(w, r, o.Data)
}
