package hub

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

// The id and the revision become parts of URLs and of a cache's paths, and pinning changes only the revision.
func FuzzReference(f *testing.F) {
	for _, seed := range []string{"gpt2", "a/b:refs%2Fpr%2F1", "a/b@main@mirror:8080/x/", "a/b@@http://[::1]", "a/..@x", "a/b@%2e%2e"} {
		f.Add(seed)
	}
	commit := strings.Repeat("c", 40)
	f.Fuzz(func(t *testing.T, rest string) {
		ref, err := parse("hf://" + rest)
		if err != nil {
			return
		}
		if !fs.ValidPath(ref.id+"/"+ref.revision) || strings.Count(ref.id, "/") > 1 || ref.endpoint != nil && ref.endpoint.User != nil {
			t.Errorf("%q is taken as %+v", rest, ref)
		}
		uri := AtCommit(ref.uri, commit)
		if pinned, err := parse(uri); err != nil || pinned.id != ref.id || pinned.revision != commit || fmt.Sprint(pinned.endpoint) != fmt.Sprint(ref.endpoint) {
			t.Errorf("%q is pinned as %q (%v)", rest, uri, err)
		}
	})
}
