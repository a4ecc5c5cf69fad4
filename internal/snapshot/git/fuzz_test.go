package git

import (
	"path/filepath"
	"strings"
	"testing"
)

// An address stays inside its repository, pinning changes only its ref, and no message has its password.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"host/a.git", "host/a.git#v1:/sub/dir/", "host/a.git#main:%2e%2e", "host/a.git#main%3Asub", "host:x/a.git?q#:%"} {
		f.Add("git+https://", seed)
	}
	f.Add("ssh://", "host/a")
	const secret = "hunter2"
	commit := strings.Repeat("c", 40)
	f.Fuzz(func(t *testing.T, scheme, rest string) {
		uri := scheme + rest
		if !Takes(uri) || strings.Index(uri, "://") != len(scheme)-3 || strings.Contains(uri, secret) {
			return
		}
		if a, err := Parse(scheme + "user:" + secret + "@" + rest); err != nil && strings.Contains(err.Error(), secret) || err == nil && strings.Contains(a.Name(), secret) {
			t.Errorf("with a password, %q is shown as %+v (%v)", uri, a, err)
		}
		a, err := Parse(uri)
		if err != nil {
			return
		}
		if !filepath.IsLocal(a.Subdir) || a.URL.Scheme != "http" && a.URL.Scheme != "https" {
			t.Errorf("%q is taken as %+v", uri, a)
		}
		if pinned, err := Parse(At(uri, commit)); err != nil || pinned.Ref != commit || pinned.Subdir != a.Subdir || pinned.URL.String() != a.URL.String() {
			t.Errorf("%q is %+v, and once pinned %+v (%v)", uri, a, pinned, err)
		}
	})
}
