package s3_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/s3"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type vars = map[string]string

func open(t testing.TB, sets ...vars) source.Source {
	all := vars{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return s3.New(buckettest.Transport(t), source.Credentials{Vars: all, From: "the Secret keys"}, 1000)
}

func TestContract(t *testing.T) {
	buckettest.Run(t, buckettest.Store{New: s3.New, URI: s3test.URI, Endpoint: "AWS_ENDPOINT_URL",
		Start: func(t testing.TB, o buckettest.Options) buckettest.StandIn {
			return s3test.New(t, s3test.Options{Public: o.Public, PublicObjects: o.PublicObjects, Versioned: o.Versioned, PageSize: o.PageSize})
		}})
}

func TestChecksums(t *testing.T) {
	server := s3test.New(t, s3test.Options{})
	src := open(t, server.Vars())
	data, equal := sourcetest.Bytes(1, 28), []int{8, 8, 8, 4}
	const sse = "X-Amz-Server-Side-Encryption"
	for name, c := range map[string]struct {
		s3test.Upload
		want string
	}{
		"ETag":                   {s3test.Upload{}, "md5"},
		"SHA-256":                {s3test.Upload{Checksum: "sha256"}, "sha256"},
		"SHA-1":                  {s3test.Upload{Checksum: "sha1"}, "sha1"},
		"CRC64":                  {s3test.Upload{Checksum: "crc64nvme"}, "crc64nvme"},
		"CRC32C":                 {s3test.Upload{Checksum: "crc32c"}, "crc32c"},
		"CRC32":                  {s3test.Upload{Checksum: "crc32"}, "crc32"},
		"parts":                  {s3test.Upload{Parts: equal}, "md5-8"},
		"one part":               {s3test.Upload{Parts: []int{28}}, "md5-28"},
		"full last part":         {s3test.Upload{Parts: []int{14, 14}}, "md5-14"},
		"composite":              {s3test.Upload{Parts: equal, Checksum: "sha256"}, "sha256-8"},
		"whole of uneven parts":  {s3test.Upload{Parts: []int{3, 25}, Checksum: "crc32c", FullObject: true}, "crc32c"},
		"long last part":         {s3test.Upload{Parts: []int{3, 25}}, ""},
		"uneven parts, by luck":  {s3test.Upload{Parts: []int{8, 5, 11, 4}, Checksum: "sha256"}, ""},
		"parts that are unknown": {s3test.Upload{Header: http.Header{"Etag": {`"` + strings.Repeat("0", 32) + `-1"`}}}, ""},
		"kind that is unknown":   {s3test.Upload{Parts: equal, Header: http.Header{"X-Amz-Checksum-Crc32": {"AAAAAA=="}}}, "md5-8"},
		"opaque ETag":            {s3test.Upload{Header: http.Header{"Etag": {`"abc"`}}}, ""},
		"KMS":                    {s3test.Upload{Header: http.Header{sse: {"aws:kms"}}}, ""},
		"KMS with a checksum":    {s3test.Upload{Checksum: "crc32", Header: http.Header{sse: {"aws:kms"}}}, "crc32"},
		"SSE-C":                  {s3test.Upload{Header: http.Header{sse + "-Customer-Algorithm": {"AES256"}}}, ""},
		"SSE-S3 at Amazon":       {s3test.Upload{Header: http.Header{sse: {"AES256"}, "Server": {"AmazonS3"}}}, "md5"},
		"SSE-S3 elsewhere":       {s3test.Upload{Header: http.Header{sse: {"AES256"}}}, ""},
		"gzip encoding":          {s3test.Upload{Header: http.Header{"Content-Encoding": {"gzip"}}}, "md5"},
	} {
		t.Run(name, func(t *testing.T) {
			f := sourcetest.WantFiles(t, src, server.Upload("a", data, c.Upload), map[string][]byte{"a": data}).Files[0]
			if algorithm, _, _ := strings.Cut(f.Checksum, ":"); algorithm != c.want {
				t.Errorf("pinned %q, want %q", f.Checksum, c.want)
			}
		})
	}
	if f := sourcetest.Pin(t, open(t, server.Vars(), vars{"S3_ETAG_IS_MD5": "false"}), server.Put("a", data)); f.Checksum != "" {
		t.Errorf("told not to trust the ETag, pinned %+v", f)
	}
}

func TestPinsETagsWhereVersionsCannotBeRead(t *testing.T) {
	server := s3test.New(t, s3test.Options{Versioned: true, DenyVersions: true})
	f := sourcetest.WantFiles(t, open(t, server.Vars()), server.Put("a", []byte("a")), map[string][]byte{"a": []byte("a")}).Files[0]
	if f.Retained || f.Version == "" {
		t.Errorf("pinned %+v", f)
	}
}

func TestAsksAboutObjectsTogether(t *testing.T) {
	server := s3test.New(t, s3test.Options{})
	for i := range 200 {
		server.Put(fmt.Sprint("m/", i), nil)
	}
	var heads atomic.Int32
	together := make(chan struct{})
	server.OnRequest(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Method == http.MethodHead {
			if heads.Add(1) == 32 {
				close(together)
			}
			select { // With fewer at once, they run into the source's timeout.
			case <-together:
			case <-r.Context().Done():
			}
		}
		next(w, r)
	})
	listing, err := open(t, server.Vars()).Resolve(t.Context(), s3test.URI("m"))
	if err != nil || len(listing.Files) != 200 || server.Requests() != 201 {
		t.Errorf("%d files in %d requests, error %v", len(listing.Files), server.Requests(), err)
	}
}

func BenchmarkResolve200Objects(b *testing.B) {
	server := s3test.New(b, s3test.Options{})
	for i := range 200 {
		server.Put(fmt.Sprint("m/", i), nil)
	}
	server.OnRequest(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		time.Sleep(20 * time.Millisecond) // The distance to a real server.
		next(w, r)
	})
	for b.Loop() {
		if _, err := open(b, server.Vars()).Resolve(b.Context(), s3test.URI("m")); err != nil {
			b.Fatal(err)
		}
	}
}

func TestLearnsTheRegionOnce(t *testing.T) {
	server := s3test.New(t, s3test.Options{Region: "eu-west-3"})
	server.Put("m/a", []byte("a"))
	sourcetest.WantFiles(t, open(t, server.Vars()), s3test.URI("m"), map[string][]byte{"a": []byte("a")})
	if got := server.Requests(); got != 4 {
		t.Errorf("%d requests, want a redirect, a list, a HEAD and a GET", got)
	}
}

func TestRefusals(t *testing.T) {
	server := s3test.New(t, s3test.Options{})
	uri := server.Put("a", []byte("a"))
	for word, c := range map[string]struct {
		vars
		fault.Reason
	}{
		"InvalidAccessKeyId":     {vars{"AWS_ACCESS_KEY_ID": "other"}, fault.SourceDenied},
		"one half":               {vars{"AWS_SECRET_ACCESS_KEY": ""}, fault.SourceDenied},
		"awsAnonymousCredential": {vars{"awsAnonymousCredential": "true"}, fault.SourceDenied},
		"AWS_ENDPOINT_URL":       {vars{"AWS_ENDPOINT_URL": "ftp://127.0.0.1"}, fault.InvalidSource},
		"AWS_REGION":             {vars{"AWS_REGION": "example.com/"}, fault.InvalidSource},
	} {
		_, err := open(t, server.Vars(), c.vars).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, c.Reason, uri, word, "the Secret keys")
	}
	_, err := open(t, server.Vars()).Resolve(t.Context(), "s3://other/a")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, "s3://other/a", "NoSuchBucket")
	buckettest.WantNoSecret(t, server, open(t, server.Vars(), vars{"AWS_SESSION_TOKEN": "slipway-test-session"}), uri)
}

func TestEndpoints(t *testing.T) {
	for want, given := range map[string]vars{
		"https://models.s3.us-east-1.amazonaws.com/":  {},
		"https://models.s3.eu-west-1.amazonaws.com/":  {"S3_ENDPOINT": "s3.amazonaws.com", "AWS_DEFAULT_REGION": "eu-west-1"},
		"https://models.s3.ap-south-1.amazonaws.com/": {"AWS_ENDPOINT_URL": "https://s3.ap-south-1.amazonaws.com"},
		"https://models.s3-accelerate.amazonaws.com/": {"S3_USE_ACCELERATE": "true"},
		"https://store.test/models":                   {"S3_ENDPOINT": "store.test"},
		"http://store.test:9000/models":               {"S3_ENDPOINT": "store.test:9000", "S3_USE_HTTPS": "0"},
		"https://models.store.test/":                  {"S3_ENDPOINT": "store.test", "S3_USER_VIRTUAL_BUCKET": "true"},
		"https://s3.test/models":                      {"AWS_ENDPOINT_URL": "https://all.test", "AWS_ENDPOINT_URL_S3": "https://s3.test"},
	} {
		transport, seen := buckettest.Offline(t)
		_, _ = s3.New(transport, source.Credentials{Vars: given}, 1).Resolve(t.Context(), "s3://models")
		if got, _, _ := strings.Cut((*seen)[0].URL.String(), "?"); got != want {
			t.Errorf("%v led to %s, want %s", given, got, want)
		}
	}
}
