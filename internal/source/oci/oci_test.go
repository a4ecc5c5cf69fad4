package oci

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/transfer"
)

type files = map[string][]byte

func must[T any](value T, err error) T { return registrytest.Must(value, err) }

func raw(path string, data []byte) mutate.Addendum {
	return mutate.Addendum{Layer: static.NewLayer(data, packPrefix+"weight.config.v1.raw"), Annotations: map[string]string{pathAnnotation: path}}
}

// tarred makes a layer of files that hold their own names.
func tarred(mediaType types.MediaType, names ...string) mutate.Addendum {
	var buf bytes.Buffer
	zipped := gzip.NewWriter(&buf)
	w := tar.NewWriter(zipped)
	for _, name := range names {
		must(0, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(name))}))
		must(io.WriteString(w, name))
	}
	w.Close()
	zipped.Close()
	return mutate.Addendum{Layer: static.NewLayer(buf.Bytes(), mediaType)}
}

func image(config types.MediaType, layers ...mutate.Addendum) v1.Image {
	return mutate.ConfigMediaType(mutate.MediaType(must(mutate.Append(empty.Image, layers...)), types.OCIManifestSchema1), config)
}

func pack(layers ...mutate.Addendum) v1.Image { return image(packPrefix+"config.v1+json", layers...) }

func packOf(content files) v1.Image {
	var layers []mutate.Addendum
	for _, name := range slices.Sorted(maps.Keys(content)) {
		layers = append(layers, raw(name, content[name]))
	}
	return pack(layers...)
}

func one(text string) files { return files{"m.bin": []byte(text)} }

func dockerConfig(key, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, key, base64.StdEncoding.EncodeToString([]byte("slipway:"+password)))
}

func with(variables ...string) source.Credentials {
	c := source.Credentials{Vars: map[string]string{}, From: "the Secret pull"}
	for pair := range slices.Chunk(variables, 2) {
		c.Vars[pair[0]] = pair[1]
	}
	return c
}

func open(c source.Credentials) source.Source { return New(netguard.Open().Transport(), c, nil, "") }

func loggedIn(r *registrytest.Registry) source.Source {
	return open(with(source.DockerConfigJSON, dockerConfig(r.Config.Address, r.Config.Password)))
}

// A URI names a whole artifact, so each file and directory of the contract becomes one.
func TestContract(t *testing.T) {
	r, dirs := registrytest.Start(t), map[string]files{}
	tag := func(name string) string { return fmt.Sprintf("m:%x", sha256.Sum256([]byte(name))) }
	ref := func(file string) name.Reference { return must(name.ParseReference(r.Config.Address + "/" + tag(file))) }
	pusher := must(remote.NewPusher(r.Auth())) // It remembers the blobs that it has sent.
	origin := sourcetest.Origin{
		Source: loggedIn(r),
		Put: func(name string, data []byte) string {
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				if dirs[dir] == nil {
					dirs[dir] = files{}
				}
				dirs[dir][name[len(dir)+1:]] = data
				must(0, pusher.Push(t.Context(), ref(dir), packOf(dirs[dir])))
			}
			return "oci://" + r.Push(t, tag(name), packOf(files{path.Base(name): data}))
		},
		Remove: func(name string) { must(0, remote.Delete(ref(name), r.Auth())) },
		Dir:    func(dir string) string { return "oci://" + r.Config.Address + "/" + tag(path.Clean(dir)) },
	}
	sourcetest.Run(t, origin)
	sourcetest.RunDirectories(t, origin)
}

func TestEngineFetchesImagesAndModelPacks(t *testing.T) {
	r := registrytest.Start(t)
	for want, img := range map[string]v1.Image{
		"b=models/b d/c=models/d/c": image(types.OCIConfigJSON,
			tarred(types.OCILayer, "bin/sh"), tarred(types.OCILayer, "models/a", "models/b", "models/x.md"), tarred(types.DockerLayer, "models/.wh.a", "models/d/c")),
		"code/run.py=code/run.py m.bin=weights": pack(
			raw("m.bin", []byte("weights")), raw("README.md", []byte("hello")), tarred(packPrefix+"code.v1.tar+gzip", "code/run.py", "y.md")),
	} {
		uri, dir := "oci://"+r.Push(t, "m:latest", img), t.TempDir()
		engine := transfer.Engine{Source: loggedIn(r)}
		listing := must(must(engine.Resolve(t.Context(), uri)).Filter(nil, []string{"*.md"}))
		if listing.Commit != must(img.Digest()).String() {
			t.Errorf("pinned %s", listing.Commit)
		}
		r.Push(t, "m:latest", packOf(one("the tag has moved")))
		if _, err := engine.Fetch(t.Context(), transfer.Request{URI: uri, Listing: listing}, dir, nil); err != nil {
			t.Fatal(err)
		}
		var got []string
		must(0, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				got = append(got, path[len(dir)+1:]+"="+string(must(os.ReadFile(path))))
			}
			return err
		}))
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestIndexesAndDigests(t *testing.T) {
	r := registrytest.Start(t)
	src, here := loggedIn(r), "linux/"+runtime.GOARCH
	push := func(platforms ...string) (tagged, pinned string) {
		index := v1.ImageIndex(empty.Index)
		for _, platform := range platforms {
			entry := v1.Descriptor{Platform: must(v1.ParsePlatform(platform))}
			if entry.Platform.OS == "unknown" {
				entry.Annotations = map[string]string{"vnd.docker.reference.type": "attestation-manifest"}
			}
			index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: packOf(one(platform)), Descriptor: entry})
		}
		tagged = "oci://" + r.Push(t, "m:v1", index)
		return tagged, tagged + "@" + must(index.Digest()).String()
	}
	uri, pinned := push("linux/mips", here)
	if got := sourcetest.WantFiles(t, src, uri, one(here)).Commit; got != must(packOf(one(here)).Digest()).String() {
		t.Errorf("pinned %s", got)
	}
	push("unknown/unknown", "linux/mips")
	sourcetest.WantFiles(t, src, uri, one("linux/mips"))
	sourcetest.WantFiles(t, src, pinned, one(here))
	push("linux/mips", "windows/arm")
	_, err := src.Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, uri, here, "linux/mips, windows/arm")
}

func TestRefusesWhatIsNoModel(t *testing.T) {
	r := registrytest.Start(t)
	_, err := loggedIn(r).Resolve(t.Context(), "oci://"+r.Push(t, "m:v1", pack()))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, "no layers")
	for word, img := range map[string]v1.Image{
		`"../x"`: pack(raw("../x", nil)), `"/x"`: pack(raw("/x", nil)), pathAnnotation: pack(raw("", nil)),
		"twice": pack(raw("a", nil), raw("a", []byte("2"))), "not a directory": pack(raw("a", nil), raw("a/b", nil)),
		"helm": image("application/vnd.cncf.helm.config.v1+json", raw("a", nil)), "encrypted": pack(tarred(types.OCILayer + "+encrypted")),
	} {
		uri := "oci://" + r.Push(t, "m:v1", img)
		_, err := loggedIn(r).Resolve(t.Context(), uri)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, uri, word)
	}
	for _, bad := range []string{"user:MARKER@" + r.Config.Address + "/m", r.Config.Address + "/m?sig=MARKER", r.Config.Address + "/a/../m", ""} {
		_, err := loggedIn(r).Resolve(t.Context(), "oci://"+bad)
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "oci://HOST/NAME")
		if strings.Contains(err.Error(), "MARKER") {
			t.Error(err)
		}
	}
}

func TestPlatformRegistryKeepsNamespacesApart(t *testing.T) {
	r, other := registrytest.Start(t), registrytest.Start(t)
	uri := "oci://" + r.Push(t, "team-a/m:v1", packOf(one("a")))
	listing := sourcetest.WantFiles(t, New(new(netguard.Guard).Transport(), with(), r.Client, "team-a"), uri, one("a"))

	// Not even a login of its own lets a namespace past the rule.
	src := New(netguard.Open().Transport(), with(source.DockerConfigJSON, dockerConfig(r.Config.Address, r.Config.Password)), r.Client, "team-b")
	_, err := src.Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "team-b")
	_, err = sourcetest.Read(t, src, uri, listing.Files[0], 0, 1)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "team-b")

	// The other registry would take the platform's password, were it sent.
	uri = "oci://" + other.Push(t, "team-b/m:v1", packOf(one("b")))
	_, err = src.Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri, "the Secret pull")
	_, err = New(new(netguard.Guard).Transport(), with(), r.Client, "team-b").Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "sources.allowAddresses")
}

func TestWhereTheLoginComesFrom(t *testing.T) {
	r, home := registrytest.Start(t), t.TempDir()
	uri := "oci://" + r.Push(t, "team/m:v1", packOf(one("a")))
	host, password := r.Config.Address, r.Config.Password
	want := func(c source.Credentials, admitted bool) {
		t.Helper()
		_, err := open(c).Resolve(t.Context(), uri)
		if admitted != (err == nil) || err != nil && (fault.Of(err).Reason != fault.SourceDenied ||
			strings.Contains(err.Error(), "MARKER") || !strings.HasSuffix(err.Error(), "in the Secret pull")) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	for config, admitted := range map[string]bool{
		dockerConfig("https://"+host+"/v1/", password): true, dockerConfig(host+"/team", password): true,
		fmt.Sprintf(`{"auths": {%q: {"auth": "eDp4"}, %q: {"username": "slipway", "password": %q}}}`, host, host+"/team/m", password): true,
		dockerConfig(host+"/te", password): false, dockerConfig("127.0.0.1", password): false, dockerConfig(host, "MARKER"): false,
		`{"auths": MARKER}`: false, `{"credsStore": "MARKER"}`: false,
	} {
		want(with(source.DockerConfigJSON, config), admitted)
	}

	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, home)
	}
	for file, c := range map[string]source.Credentials{"config.json": with(), "mounted": with(configFileVariable, home+"/mounted")} {
		must(0, os.WriteFile(filepath.Join(home, file), []byte(dockerConfig(host, password)), 0o600))
		want(c, false)
		c.Ambient = true
		want(c, true)
		must(0, os.Remove(filepath.Join(home, file)))
	}
}

// dialing returns a transport that reaches address whatever the host.
func dialing(transport *http.Transport, address string) *http.Transport {
	transport = transport.Clone()
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return transport
}

func TestPlainHTTPMustBeAskedFor(t *testing.T) {
	r := registrytest.Start(t)
	r.Push(t, "m:v1", packOf(one("a")))
	r.Intercept(r.Public)
	transport := dialing(new(http.Transport), r.Config.Address)
	for _, host := range []string{"registry.test:5000", "10.0.0.1:5000"} {
		uri := "oci://" + host + "/m:v1"
		for _, c := range []source.Credentials{with(PlainHTTPVariable, "other.test, "+host), with(insecureVariable, "true"), with(insecureVariable, host)} {
			sourcetest.WantFiles(t, New(transport, c, nil, ""), uri, one("a"))
		}
		r.Requests()
		for _, c := range []source.Credentials{with(), with(PlainHTTPVariable, "registry.test"), with(insecureVariable, "false")} {
			_, err := New(transport, c, nil, "").Resolve(t.Context(), uri)
			sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, PlainHTTPVariable)
		}
		if got := r.Requests(); len(got) > 0 {
			t.Errorf("sent in the clear: %v", got)
		}
	}
}

func TestTLS(t *testing.T) {
	r := registrytest.Start(t)
	r.Push(t, "m:v1", packOf(one("a")))
	r.Intercept(r.Public)
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.Config.Address}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	address := server.Listener.Addr().String()
	_, err := open(with()).Resolve(t.Context(), "oci://"+address+"/m:v1")
	sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, "SSL_CERT_FILE")

	src := New(dialing(server.Client().Transport.(*http.Transport), address), with(), nil, "")
	sourcetest.WantFiles(t, src, "oci://"+address+"/m:v1", one("a"))
	const uri = "oci://example.com/m:v1" // The name in the test certificate.
	f := sourcetest.WantFiles(t, src, uri, one("a")).Files[0]
	r.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
		http.Redirect(w, req, "http://"+r.Config.Address+"/blob", http.StatusFound)
	})
	_, err = sourcetest.Read(t, src, uri, f, 0, 1)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "plain HTTP")
}

func TestOpenIsOneRequestAndShowsNoSecret(t *testing.T) {
	r := registrytest.Start(t)
	uri, src := "oci://"+r.Push(t, "m:v1", packOf(one("weights"))), loggedIn(r)
	f := sourcetest.Pin(t, src, uri)
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			t.Errorf("the storage was sent %v", req.Header)
		}
		w.Header().Set("Retry-After", req.URL.Query().Get("after"))
		http.Error(w, req.RequestURI, http.StatusServiceUnavailable)
	}))
	defer storage.Close()
	for _, after := range []int{0, 7} {
		r.Intercept(func(w http.ResponseWriter, req *http.Request, _ http.Handler) {
			http.Redirect(w, req, fmt.Sprintf("%s/blob?sig=MARKER&after=%d", storage.URL, after), http.StatusTemporaryRedirect)
		})
		r.Requests()
		_, err := sourcetest.Read(t, src, uri, f, 1, 2)
		sourcetest.WantFault(t, err, fault.KindTransient, fault.SourceUnavailable, uri)
		if got := r.Requests(); len(got) != 1 || strings.Contains(err.Error(), "MARKER") || fault.Of(err).After != time.Duration(after)*time.Second {
			t.Errorf("%v after %v", err, got)
		}
	}
}

func TestRegistryWithTokensThatIgnoresRanges(t *testing.T) {
	r := registrytest.Start(t)
	uri := "oci://" + r.Push(t, "m:v1", packOf(one("weights")))
	r.Intercept(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		switch _, password, _ := req.BasicAuth(); {
		case req.URL.Path == "/token" && password == r.Config.Password && req.FormValue("scope") == "repository:m:pull":
			fmt.Fprint(w, `{"token": "granted"}`)
		case req.Header.Get("Authorization") == "Bearer granted":
			req.Header.Del("Range")
			r.Public(w, req, next)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Config.Address+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	src := loggedIn(r)
	body := must(src.Open(t.Context(), uri, sourcetest.Pin(t, src, uri), 2, 3))
	defer body.Close()
	if _, marked := body.(source.Unranged); !marked || string(must(io.ReadAll(body))) != "igh" {
		t.Errorf("read the wrong bytes, or from a %T", body)
	}
	_, err := open(with()).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, uri, "the Secret pull")
}
