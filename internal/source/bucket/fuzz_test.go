package bucket_test

import (
	"path"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/bucket"
)

// A client or a proxy that cleans a URL's path must not arrive at another bucket or key.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"bucket", "bucket/", "bucket/a/b/", "$web/a b%2F?", "bucket/../other", "bucket//a", "../a", "host:80/a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		at, err := bucket.Parse("s3://" + rest)
		if err != nil {
			return
		}
		whole := strings.TrimSuffix(at.Bucket+"/"+at.Key, "/")
		if whole != strings.TrimSuffix(rest, "/") || path.Clean("/"+whole) != "/"+whole || strings.ContainsAny(at.Bucket, ":@?#%\\ ") {
			t.Errorf("%q is taken as %+v", rest, at)
		}
	})
}
