package initializer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

type (
	vars  = map[string]string
	files = map[string]string
)

func with(base, more vars) vars {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// initialize is not Ambient, so that no test looks for this machine's identity.
func initialize(t *testing.T, env vars, pairs ...Pair) error {
	in := Initializer{Environment: source.Credentials{Vars: env}, Limits: config.Default().Limits, Log: func(line string) { t.Log(line) }}
	return in.Run(t.Context(), pairs)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)))
}

func holds(t *testing.T, dir string, want files) {
	t.Helper()
	got := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if strings.HasPrefix(name, ownPrefix) {
			t.Errorf("%s is left over", name)
		}
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(data)
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func yields(t *testing.T, env vars, uri string, want files) {
	t.Helper()
	dir := t.TempDir()
	must(t, initialize(t, env, Pair{uri, dir}))
	holds(t, dir, want)
}

func bucket(t *testing.T, objects files) *s3test.Server {
	server := s3test.New(t, s3test.Options{})
	for key, content := range objects {
		server.Put(key, []byte(content))
	}
	return server
}

func tarball(t *testing.T, content files) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipper)
	for name, text := range content {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(text)), Mode: 0o755}))
		fmt.Fprint(w, text)
	}
	must(t, errors.Join(w.Close(), zipper.Close()))
	return packed.String()
}

func TestNestedDestinationsWithOtherFilesAndASecondRun(t *testing.T) {
	server := bucket(t, files{"base/1/model.bin": "weights", "base/run.sh": "#!/bin/sh", "base-v2/x": "not this", "sql/a.bin": "adapter"})
	dir := t.TempDir()
	write(t, dir+"/theirs.txt", "kept")
	write(t, dir+"/1/model.bin", "stale!!")
	pairs := []Pair{{s3test.URI("sql"), dir + "/adapters/sql"}, {s3test.URI("base"), dir}}
	want := files{"theirs.txt": "kept", "1/model.bin": "weights", "run.sh": "#!/bin/sh", "adapters/sql/a.bin": "adapter"}

	must(t, initialize(t, server.Vars(), pairs...))
	holds(t, dir, want)
	sent := server.BytesSent()
	must(t, initialize(t, server.Vars(), pairs...))
	holds(t, dir, want)
	if again := server.BytesSent() - sent; again != 0 {
		t.Errorf("the second run fetched %d bytes", again)
	}
	for name, mode := range map[string]fs.FileMode{"1/model.bin": 0o644, "run.sh": 0o755, "adapters": 0o777, "adapters/sql": 0o777} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != mode {
			t.Errorf("%s: %v, %v; want the mode %v", name, info, err, mode)
		}
	}
}

func TestAFailureLeavesTheDestinationAsItWas(t *testing.T) {
	server := bucket(t, files{"m/a.bin": "weights", "m/b.bin": "more"})
	dir := t.TempDir()
	write(t, dir+"/a.bin", "earlier")
	server.OnDownload(buckettest.Corrupt)
	sourcetest.WantFault(t, initialize(t, server.Vars(), Pair{s3test.URI("m"), dir}), fault.KindPermanent, fault.ChecksumMismatch)
	holds(t, dir, files{"a.bin": "earlier"})

	server.OnDownload(nil)
	write(t, dir+"/b.bin/in-the-way", "")
	sourcetest.WantFault(t, initialize(t, server.Vars(), Pair{s3test.URI("m"), dir}), fault.KindPermanent, fault.InvalidRequest, "b.bin")
}

func TestARestartResumes(t *testing.T) {
	want := files{"a.bin": strings.Repeat("a", 1<<20), "b.bin": "last"}
	server := bucket(t, files{"m/a.bin": want["a.bin"], "m/b.bin": want["b.bin"]})
	dir := t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server.OnDownload(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if strings.HasSuffix(r.URL.Path, "a.bin") {
			next(w, r)
			return
		}
		for ctx.Err() == nil && bytesUnder(dir) < 1<<20 {
			time.Sleep(5 * time.Millisecond)
		}
		stop()
		<-r.Context().Done()
	})
	in := Initializer{Environment: source.Credentials{Vars: server.Vars()}, Limits: config.Default().Limits, Log: func(string) {}}
	if err := in.Run(ctx, []Pair{{s3test.URI("m"), dir}}); !errors.Is(err, context.Canceled) {
		t.Fatalf("the first run: %v", err)
	}
	if _, err := os.Stat(dir + "/a.bin"); err == nil {
		t.Error("a file of an unfinished model bears its name")
	}
	if kept := bytesUnder(dir); kept < 1<<20 {
		t.Errorf("only %d bytes were kept to resume from", kept)
	}
	server.OnDownload(nil)
	must(t, initialize(t, server.Vars(), Pair{s3test.URI("m"), dir}))
	holds(t, dir, want)
}

func bytesUnder(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}

func TestUnpacksWhenKServeWould(t *testing.T) {
	model := files{"iris/model.bin": "weights"}
	packed := tarball(t, model)
	server := bucket(t, files{"one/m.tar.gz": packed, "two/m.tgz": packed, "two/README": "hi", "torch/m.mar": packed})
	claim := t.TempDir()
	write(t, claim+"/a b/m.tgz", packed)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader(packed))
	}))
	defer web.Close()
	env := with(server.Vars(), vars{
		"RCLONE_CONFIG_MINE_TYPE": "s3", "RCLONE_CONFIG_MINE_ENDPOINT": server.URL,
		"RCLONE_CONFIG_MINE_ACCESS_KEY_ID": s3test.AccessKey + "\n", "RCLONE_CONFIG_MINE_SECRET_ACCESS_KEY": s3test.SecretKey,
	})
	for uri, want := range map[string]files{
		s3test.URI("one/m.tar.gz"): model, s3test.URI("one"): model,
		claim + "/a b": model, "file://" + claim + "/a b/m.tgz": model,
		web.URL + "/m.TGZ?sig=x": model, web.URL + "/download?file=m.tar.gz": model,
		s3test.URI("two"): {"m.tgz": packed, "README": "hi"}, s3test.URI("torch"): {"m.mar": packed},
		"mine:models/one": {"m.tar.gz": packed}, "mine://models/one/m.tar.gz": {"m.tar.gz": packed},
	} {
		dir := t.TempDir()
		for range 2 {
			must(t, initialize(t, env, Pair{uri, dir}))
			holds(t, dir, want)
		}
	}
	yields(t, with(env, vars{"STORAGE_ALLOW_PATTERNS": "*.tgz"}), s3test.URI("two"), model)
	yields(t, with(env, vars{"STORAGE_ALLOW_PATTERNS": "*.json"}), web.URL+"/m.tgz", model)
}

func TestPatterns(t *testing.T) {
	paths := []string{"a.json", "a/b.json", "a/b.bin", "m1.bin", "[x", "A.JSON"}
	for _, c := range []struct{ allow, ignore, kept string }{
		{"*.json", "", "a.json a/b.json"},
		{`["*.json", "m?.bin"]`, "a/*", "a.json m1.bin"},
		{" *.bin , a.json ,", "", "a.json a/b.bin m1.bin"},
		{`"a/"`, "", "a/b.json a/b.bin"},
		{"b.json,a", "", ""},
		{"m[0-9].bin,[x", "", "m1.bin [x"},
		{"[]", "[!a]*", "a.json a/b.json a/b.bin"},
		{"a?b.bin,{a,b}.json,[^]x", "", "a/b.bin"},
	} {
		f, err := readFilter(source.Credentials{Vars: vars{"STORAGE_ALLOW_PATTERNS": c.allow, "STORAGE_IGNORE_PATTERNS": c.ignore}})
		must(t, err)
		var kept []string
		for _, path := range paths {
			if f.keeps(path) {
				kept = append(kept, path)
			}
		}
		if got := strings.Join(kept, " "); got != c.kept {
			t.Errorf("allow %s, ignore %s: kept %q, want %q", c.allow, c.ignore, got, c.kept)
		}
	}
}

func TestStorageSpec(t *testing.T) {
	server := bucket(t, files{"iris/m.bin": "weights"})
	env := vars{
		"STORAGE_CONFIG": fmt.Sprintf(`{"type": "s3", "bucket": "other", "endpoint_url": %q, "access_key_id": %q, "secret_access_key": %q, "anonymous": false}`,
			server.URL, s3test.AccessKey, s3test.SecretKey),
		"STORAGE_OVERRIDE_CONFIG": `{"bucket": "models"}`,
		"AWS_ENDPOINT_URL_S3":     bucket(t, nil).URL,
	}
	for _, uri := range []string{"s3://models/iris", "<scheme-placeholder>://iris", "<scheme-placeholder>://<bucket-placeholder>/iris"} {
		yields(t, env, uri, files{"m.bin": "weights"})
	}
}

func TestHeadersAndTheMountedBundle(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "open" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), strings.NewReader("weights"))
	}))
	defer server.Close()
	mount := t.TempDir()
	write(t, mount+"/cabundle.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	env := vars{"127.0.0.1-headers": `{"X-Key": "open"}`, "CA_BUNDLE_VOLUME_MOUNT_POINT": mount}

	if err := initialize(t, env, Pair{server.URL + "/m.bin", t.TempDir()}); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with no bundle named: %v", err)
	}
	for name, value := range (vars{"AWS_CA_BUNDLE_CONFIGMAP": "cas", "CA_BUNDLE_CONFIGMAP_NAME": "cas", "AWS_CA_BUNDLE": mount + "/cabundle.crt"}) {
		yields(t, with(env, vars{name: value}), server.URL+"/m.bin", files{"m.bin": "weights"})
	}
}

func TestImageFromARegistry(t *testing.T) {
	server, err := embedded.StartRegistry("127.0.0.1:0", t.TempDir(), "user", "password")
	must(t, err)
	defer server.Close()
	image, err := crane.Image(map[string][]byte{"models/m.bin": []byte("weights"), "models/docs/a.md": []byte("hi"), "bin/sh": []byte("no")})
	must(t, err)
	ref := server.Addr() + "/team/iris:1"
	must(t, crane.Push(image, ref, crane.Insecure, crane.WithAuth(&authn.Basic{Username: "user", Password: "password"})))
	login := filepath.Join(t.TempDir(), "config.json")
	write(t, login, fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": "password"}}}`, server.Addr()))

	dir := t.TempDir()
	in := Initializer{
		Environment: source.Credentials{Ambient: true, Vars: vars{"KSERVE_OCI_DOCKER_CONFIG": login, "STORAGE_IGNORE_PATTERNS": "*.md"}},
		Limits:      config.Default().Limits, Log: func(string) {},
	}
	for _, scheme := range []string{"oci://", "oci+fetch://"} {
		must(t, in.Run(t.Context(), []Pair{{scheme + ref, dir}}))
		holds(t, dir, files{"m.bin": "weights"})
	}
}

func TestNothingToFetch(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/m.bin", "weights")
	must(t, initialize(t, nil, Pair{dir, dir}, Pair{modelsDir + "/brought-by-the-agent", dir}))
	holds(t, dir, files{"m.bin": "weights"})
}

// locate sends nothing, so these hosts are never asked.
func TestWhatItLacks(t *testing.T) {
	env, err := readEnvironment(source.Credentials{Vars: vars{"RCLONE_CONFIG_BOX_TYPE": "sftp", "STORAGE_CONFIG": `{"type": "hdfs"}`}}, t.Logf)
	must(t, err)
	for uri, want := range map[string]string{
		"hdfs://m": "HDFS", "webhdfs://m": "HDFS", "<scheme-placeholder>://m": "HDFS", "modelscope://o/n": "ModelScope",
		"https://git.test/o/n.git": "Git", "https://acme.file.core.windows.net/share/m": "Azure Files",
		"pvc://claim/m": "/mnt/pvc", "gopher://h/m": "s3://", "mine:b/m": "RCLONE_CONFIG_MINE_TYPE", "box:m": "azureblob",
	} {
		_, err := env.locate(Pair{uri, "out"})
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.Unsupported, want)
	}
	if _, err := env.locate(Pair{"https://o.github.test/m.bin", "out"}); err != nil {
		t.Errorf("a URL that only contains .git: %v", err)
	}
}

func TestMistakesCostNoTransfer(t *testing.T) {
	server := bucket(t, files{"m/a.bin": "weights"})
	good := Pair{s3test.URI("m"), t.TempDir()}
	for want, err := range map[string]error{
		"HDFS":                    initialize(t, server.Vars(), good, Pair{"hdfs://m", good.Dir}),
		"STORAGE_CONFIG":          initialize(t, with(server.Vars(), vars{"STORAGE_CONFIG": `{"secret_access_key": marker}`}), good),
		"STORAGE_IGNORE_PATTERNS": initialize(t, with(server.Vars(), vars{"STORAGE_IGNORE_PATTERNS": "[z-a]"}), good),
		"leave no file":           initialize(t, with(server.Vars(), vars{"STORAGE_ALLOW_PATTERNS": "*.json"}), good),
		"absent":                  initialize(t, nil, Pair{t.TempDir() + "/absent", good.Dir}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
			t.Errorf("want %s: %v", want, err)
		}
	}
	if holds(t, good.Dir, files{}); server.BytesSent() > 0 {
		t.Errorf("%d bytes were sent", server.BytesSent())
	}
}
