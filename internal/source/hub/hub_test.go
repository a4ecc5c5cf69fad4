package hub_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/hub"
	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type files = map[string][]byte

const uri = "hf://org/model"

func model() files {
	return files{"config.json": []byte("hello\n"), "onnx/model.bin": sourcetest.Bytes(1, 50_000), "README.md": sourcetest.Bytes(2, 60_000)}
}

func open(c source.Credentials) source.Source { return hub.New(netguard.Open().Transport(), c, 100) }

func start(t *testing.T) *hubtest.Hub {
	h := hubtest.Start(t)
	h.Commit("org/model", "main", model())
	return h
}

// weights pins the model's large file.
func weights(t *testing.T, src source.Source) source.File {
	t.Helper()
	listing, err := src.Resolve(t.Context(), uri)
	if err != nil {
		t.Fatal(err)
	}
	return listing.Files[2]
}

// A URI names a whole repository, so each file and directory of the contract becomes one.
func TestContract(t *testing.T) {
	h, dirs := hubtest.Start(t), map[string]files{}
	id := func(name string) string { return fmt.Sprintf("org/%x", sha256.Sum256([]byte(name))) }
	origin := sourcetest.Origin{
		Source: open(h.Credentials("")),
		Put: func(name string, data []byte) string {
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				if dirs[dir] == nil {
					dirs[dir] = files{}
				}
				dirs[dir][name[len(dir)+1:]] = data
				h.Commit(id(dir), "main", dirs[dir])
			}
			h.Commit(id(name), "main", files{path.Base(name): data})
			return "hf://" + id(name)
		},
		Remove: func(name string) { h.Delete(id(name)) },
		Dir:    func(name string) string { return "hf://" + id(path.Clean(name)) },
	}
	sourcetest.Run(t, origin)
	sourcetest.RunDirectories(t, origin)
}

func TestPinsTheCommitAndBothKindsOfChecksum(t *testing.T) {
	h := hubtest.Start(t)
	commit := h.Commit("org/model", "main", model())
	src := open(h.Credentials(""))
	listing := sourcetest.WantFiles(t, src, uri, model())
	small, large := listing.Files[1], listing.Files[2]
	if listing.Commit != commit || small.Checksum != "gitsha1:ce013625030ba8dba906f756967f9e9ca394464a" || !small.Retained ||
		large.Checksum != fmt.Sprintf("sha256:%x", sha256.Sum256(model()[large.Path])) {
		t.Errorf("pinned %+v", listing)
	}
	h.Commit("org/model", "main", files{"config.json": []byte("newer\n")})
	if got, err := sourcetest.Read(t, src, uri, small, 1, 4); string(got) != "ello" {
		t.Errorf("after the branch moved: read %q, error %v", got, err)
	}
}

func TestURIs(t *testing.T) {
	h, mirror := start(t), hubtest.Start(t)
	one := func(text string) files { return files{"f": []byte(text)} }
	commit := h.Commit("org/model", "v1.0", one("tag"))
	h.Commit("org/model", "refs/pr/1", one("pr"))
	h.Commit("gpt2", "main", one("bare"))
	mirror.Commit("gpt2", "main", one("mirror"))
	src := open(h.Credentials(""))
	for uri, want := range map[string]string{
		"hf://org/model:v1.0": "tag", "hf://org/model@v1.0": "tag", "hf://org/model:" + commit: "tag",
		"hf://org/model@refs/pr/1": "pr", "hf://org/model:refs%2Fpr%2F1": "pr",
		"hf://gpt2": "bare", "HF://gpt2/": "bare", "hf://gpt2:main": "bare", "hf://gpt2@main": "bare",
		"hf://gpt2@main@" + mirror.URL + "/": "mirror", "hf://gpt2@@" + mirror.URL: "mirror",
	} {
		sourcetest.WantFiles(t, src, uri, one(want))
	}
	h.Requests()
	for bad := range strings.FieldsSeq(`hf:// hf://a/b/c hf://a--b hf://a/../b hf://../a hf://a/b.git hf://-a hf://a/b@.. hf://a/b:x/../y hf://a/b@%zz
		hf://a/b?token=MARKER hf://a/b@main@ hf://a/b@main@ftp://127.0.0.1 hf://a/b@main@http://user:MARKER@127.0.0.1`) {
		_, err := src.Resolve(t.Context(), bad)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "hf://[OWNER/]NAME")
		if strings.Contains(err.Error(), "MARKER") {
			t.Error(err)
		}
	}
	if got := h.Requests(); len(got) > 0 {
		t.Errorf("bad URIs led to %v", got)
	}
	_, err := src.Resolve(t.Context(), uri+":v2")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, uri+":v2", "branch")
}

func TestGatedAndPrivateRepositories(t *testing.T) {
	h := start(t)
	h.Gate("org/model", "right")
	for _, token := range []string{"", "wrong"} {
		_, err := open(h.Credentials(token)).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, "org/model is gated", "HF_TOKEN in the Secret hub-token")
	}
	src := open(h.Credentials("right"))
	weights(t, src)
	if slices.ContainsFunc(h.Requests(), func(r hubtest.Request) bool { return r.CDN }) {
		t.Error("pinning reached the CDN")
	}
	sourcetest.WantFiles(t, src, uri, model())

	h.Hide("org/model", "right")
	_, err := open(h.Credentials("")).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, uri, "private", "hub-token")
}

func TestTokenGoesOnlyToItsOwnersEndpoint(t *testing.T) {
	h, other := start(t), start(t)
	src := open(h.Credentials("secret"))
	sourcetest.WantFiles(t, src, uri, model())
	sourcetest.WantFiles(t, src, uri+"@main@"+h.URL, model())
	for range 2 {
		_, _ = sourcetest.Read(t, src, uri, weights(t, src), 1, 1)
	}
	for _, r := range h.Requests() {
		if r.CDN != (r.Authorization == "") {
			t.Errorf("%+v", r)
		}
	}

	sourcetest.WantFiles(t, src, uri+"@main@"+other.URL, model())
	forTheRealHub := open(source.Credentials{Vars: map[string]string{"HF_TOKEN": "secret"}})
	sourcetest.WantFiles(t, forTheRealHub, uri+"@main@"+other.URL, model())
	h.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL+r.RequestURI, http.StatusPermanentRedirect)
	})
	sourcetest.WantFiles(t, src, uri, model())
	for _, r := range other.Requests() {
		if r.Authorization != "" {
			t.Errorf("another endpoint got %+v", r)
		}
	}
	other.Gate("org/model", "secret")
	_, err := src.Resolve(t.Context(), uri+"@main@"+other.URL)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, "HF_ENDPOINT")
}

func TestWhereTheTokenComesFrom(t *testing.T) {
	h, home := start(t), t.TempDir()
	h.Hide("org/model", "right")
	file := filepath.Join(home, ".cache/huggingface/token")
	_ = os.MkdirAll(filepath.Dir(file), 0o700)
	if err := os.WriteFile(file, []byte("right\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_TOKEN", "right")
	for _, c := range []struct {
		name, value   string
		ambient, want bool
	}{
		{"HF_TOKEN", "right\n", false, true}, {"HUGGING_FACE_HUB_TOKEN", "right", false, true},
		{"HF_TOKEN_PATH", file, true, true}, {"HF_HOME", filepath.Dir(file), true, true}, {"HOME", home, true, true},
		{"HF_TOKEN_PATH", file, false, false}, {"HOME", home, false, false},
	} {
		credentials := source.Credentials{Vars: map[string]string{"HF_ENDPOINT": h.URL + "/", c.name: c.value}, Ambient: c.ambient}
		if _, err := open(credentials).Resolve(t.Context(), uri); (err == nil) != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestMirrorUnderAPathThatPassesOnTheHubsLinks(t *testing.T) {
	h, want := hubtest.Start(t), files{}
	for i := range 3 * hubtest.PageSize {
		want[fmt.Sprint("shard-", i)] = sourcetest.Bytes(byte(i), hubtest.LFSBytes)
	}
	h.Commit("org/model", "main", want)
	mirror := httptest.NewServer(http.StripPrefix("/mirror", proxyTo(h.URL)))
	defer mirror.Close()
	h.Hide("org/model", "secret")
	c := h.Credentials("secret")
	c.Vars["HF_ENDPOINT"] = mirror.URL + "/mirror"
	sourcetest.WantFiles(t, open(c), uri, want)
	for _, r := range h.Requests() {
		if !r.CDN && r.Authorization != "Bearer secret" {
			t.Errorf("%+v", r)
		}
	}
	_, err := hub.New(netguard.Open().Transport(), c, len(want)-1).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "limits.modelFiles")
}

func proxyTo(target string) http.Handler {
	u, _ := url.Parse(target)
	return httputil.NewSingleHostReverseProxy(u)
}

func TestRangesShareOneSignedURLUntilItExpires(t *testing.T) {
	h := start(t)
	src := open(h.Credentials(""))
	f := weights(t, src)
	data := model()[f.Path]
	for round, want := range []int{1, 0, 1} {
		if round == 2 {
			h.Expire()
		}
		h.Requests()
		var readers sync.WaitGroup
		for i := range int64(16) {
			readers.Go(func() {
				if got, err := sourcetest.Read(t, src, uri, f, i*1000, 1000); !bytes.Equal(got, data[i*1000:][:1000]) {
					t.Errorf("round %d, range %d: %d bytes, error %v", round, i, len(got), err)
				}
			})
		}
		readers.Wait()
		if asked := slices.DeleteFunc(h.Requests(), func(r hubtest.Request) bool { return r.CDN }); len(asked) != want {
			t.Errorf("round %d: the Hub was asked %d times, want %d", round, len(asked), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	h := start(t)
	f := weights(t, open(h.Credentials("")))
	for _, c := range []struct {
		status  int
		headers []string
		reason  fault.Reason
		after   time.Duration
		word    string
	}{
		{401, nil, fault.SourceNotFound, 0, "private"},
		{401, []string{"X-Error-Message", "Invalid credentials in Authorization header"}, fault.SourceDenied, 0, "does not accept the token"},
		{403, []string{"X-Error-Message", "Access to this resource is disabled."}, fault.SourceDenied, 0, "disabled"},
		{403, []string{"X-Error-Message", "MARKER"}, fault.SourceDenied, 0, "hub-token"},
		{404, []string{"X-Error-Code", "EntryNotFound"}, fault.SourceNotFound, 0, "pinned commit"},
		{429, []string{"RateLimit", `"api";r=0;t=172`, "Retry-After", "5"}, fault.SourceUnavailable, 173 * time.Second, "rate limit"},
		{429, []string{"RateLimit", `"api";r=20;t=172`, "Retry-After", "5"}, fault.SourceUnavailable, 5 * time.Second, "rate limit"},
		{429, nil, fault.SourceUnavailable, 0, "rate limit"},
		{503, []string{"RateLimit", `"api";r=0;t=172`}, fault.SourceUnavailable, 0, "503"},
	} {
		h.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			for header := range slices.Chunk(c.headers, 2) {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(c.status)
		})
		kind := fault.KindPermanent
		if c.reason == fault.SourceUnavailable {
			kind = fault.KindTransient
		}
		src := open(h.Credentials("MARKER"))
		_, pinErr := src.Resolve(t.Context(), uri)
		_, readErr := sourcetest.Read(t, src, uri, f, 1, 1)
		for _, err := range []error{pinErr, readErr} {
			sourcetest.WantFault(t, err, kind, c.reason, uri, c.word)
			if fault.Of(err).After != c.after || strings.Contains(err.Error(), "MARKER") {
				t.Errorf("%+v: %v, after %s", c, err, fault.Of(err).After)
			}
		}
	}
	_, err := hub.New(new(netguard.Guard).Transport(), h.Credentials(""), 0).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "sources.allowAddresses")
}

func TestAFailingCDNIsAnOutageAndItsURLIsNotShown(t *testing.T) {
	h := start(t)
	src := open(h.Credentials(""))
	f := weights(t, src)
	for _, fail := range []func(){h.Expire, func() { panic(http.ErrAbortHandler) }} {
		h.Intercept(nil)
		if _, err := sourcetest.Read(t, src, uri, f, 1, 1); err != nil {
			t.Fatal(err)
		}
		h.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasPrefix(r.URL.Path, "/lfs/") {
				fail()
			}
			next.ServeHTTP(w, r)
		})
		for _, length := range []int64{1, f.Size} {
			_, err := sourcetest.Read(t, src, uri, f, 0, length)
			sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, f.Path)
			if strings.Contains(err.Error(), hubtest.Signature) {
				t.Error(err)
			}
		}
	}
}

func TestBadListings(t *testing.T) {
	h := start(t)
	for answer, reason := range map[string]fault.Reason{
		`[{"type":"file","path":"../x"}]`: fault.InvalidSource, `[{"type":"file","path":"/x"}]`: fault.InvalidSource,
		`[{"type":"file","path":"config.json","oid":""}]`: fault.InvalidSource,
		`<html>`: fault.InvalidSource, `[]`: fault.SourceNotFound, `[ ]`: fault.InvalidSource,
	} {
		h.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if !strings.Contains(r.URL.Path, "/tree/") {
				next.ServeHTTP(w, r)
				return
			}
			if answer == `[ ]` { // Its own next page.
				w.Header().Set("Link", `<?again>; rel="next"`)
			}
			fmt.Fprint(w, answer)
		})
		_, err := open(h.Credentials("")).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, reason, uri)
	}
}

// laidOut is a source whose listings have the cache layout, without README.md.
type laidOut struct{ source.Source }

func (l laidOut) Resolve(ctx context.Context, uri string) (source.Listing, error) {
	listing, err := l.Source.Resolve(ctx, uri)
	if err == nil {
		listing, err = listing.Filter(nil, []string{"README.md"})
	}
	if err != nil {
		return listing, err
	}
	return hub.CacheLayout(uri, listing)
}

func TestCacheLayout(t *testing.T) {
	h := start(t)
	commit := h.Commit("org/model", "refs/pr/1", model())
	src := laidOut{open(h.Credentials(""))}
	const folder = "models--org--model/"
	base := files{folder + "refs/main": []byte(commit)}
	for _, name := range []string{"config.json", "onnx/model.bin"} {
		base[folder+"snapshots/"+commit+"/"+name] = model()[name]
	}
	for revision, ref := range map[string]string{"": "main", ":" + commit: "main", "@refs/pr/1": "refs/pr/1"} {
		want := maps.Clone(base)
		want[folder+"refs/"+ref] = []byte(commit)
		for _, f := range sourcetest.WantFiles(t, src, uri+revision, want).Files {
			if got, err := sourcetest.Read(t, src, uri+revision, f, 2, 3); f.Checksum == "" || !bytes.Equal(got, want[f.Path][2:5]) {
				t.Errorf("%+v: read %q, error %v", f, got, err)
			}
		}
	}
	_, err := hub.CacheLayout("s3://bucket/m", source.Listing{Commit: commit})
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "hf://")
}

func TestCacheEntryLayout(t *testing.T) {
	commit := strings.Repeat("c", 40)
	laid, err := hub.CacheEntryLayout(uri+"@"+commit, source.Listing{Commit: commit, Files: []source.File{{Path: "config.json"}}})
	if err != nil || len(laid.Files) != 2 || laid.Files[0].Path != "refs/main" || laid.Files[1].Path != "snapshots/"+commit+"/config.json" {
		t.Errorf("it is laid out as %+v (error: %v)", laid, err)
	}
}
