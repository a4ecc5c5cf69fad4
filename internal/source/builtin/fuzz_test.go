package builtin_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
)

const secret = "hunter2"

// No source may repeat a URI's password or query in an error.
func FuzzErrorsKeepSecrets(f *testing.F) {
	// Nothing can be reached: the context has ended, and the transport opens no connection.
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	closed := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no network") }}
	sources := builtin.New(builtin.Options{Transport: closed, MaxFiles: 10})
	schemes := []string{"https", "HTTP", "s3", "gs", "hf", "HF", "oci", "OCI", "yatai", "ftp"}
	for i := range schemes {
		for _, rest := range []string{"host.invalid/a/b", "a/b@main", "account.blob.core.windows.net/c/%zz", "models/a:1"} {
			f.Add(uint8(i), "user", "", rest)
		}
		f.Add(uint8(i), "", "%@: ", "[/")
	}
	f.Fuzz(func(t *testing.T, which uint8, user, password, rest string) {
		if strings.ContainsAny(user+password, "/?#") || strings.Contains(user+rest, secret) {
			return
		}
		scheme := schemes[int(which)%len(schemes)] + "://"
		for _, uri := range []string{scheme + user + ":" + password + secret + "@" + rest, scheme + rest + "?sig=" + secret} {
			if shown := source.Redact(uri); strings.Contains(shown, secret) {
				t.Errorf("%q is shown as %q", uri, shown)
			}
			if _, err := sources.Resolve(ended, uri); err == nil || strings.Contains(err.Error(), secret) {
				t.Errorf("%q gives: %v", uri, err)
			}
		}
	})
}
