package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/hub/hubtest"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
)

// pushModelImage logs in with the Docker config.
func pushModelImage(t *testing.T, ref string) {
	t.Helper()
	image, err := crane.Image(map[string][]byte{"models/m.bin": []byte("weights"), "bin/sh": []byte("left out")})
	if err == nil {
		err = crane.Push(image, ref, crane.Insecure)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestFetchFromS3WithVariablesOrARemote(t *testing.T) {
	isolateFetch(t)
	bucket, other := s3test.New(t, s3test.Options{}), s3test.New(t, s3test.Options{})
	bucket.Put("m/a.bin", []byte("weights"))
	bucket.Put("m-hf/b.bin", []byte("not this"))
	setenv(t, bucket.Vars())
	first := decode[fetched](t, run(t, "", "fetch", "s3://models/m", "out", "-o", "json").expect(t, exitDone).out)
	if first.Files != 1 || first.Verified != "checksum" || read(t, "out/a.bin") != "weights" {
		t.Errorf("got %+v", first)
	}

	setenv(t, other.Vars())
	setenv(t, map[string]string{"RCLONE_CONFIG_MINE_TYPE": "s3", "RCLONE_CONFIG_MINE_ENDPOINT": bucket.URL})
	run(t, "", "fetch", "mine:models/m", "denied").expect(t, exitFailed, "SourceDenied")
	setenv(t, map[string]string{"RCLONE_CONFIG_MINE_ACCESS_KEY_ID": s3test.AccessKey, "RCLONE_CONFIG_MINE_SECRET_ACCESS_KEY": s3test.SecretKey})
	run(t, "", "fetch", "mine:models/m", "remote", "--digest", first.Digest).expect(t, exitDone)
	if read(t, "remote/a.bin") != "weights" || other.Requests() > 0 {
		t.Errorf("the environment's endpoint had %d requests", other.Requests())
	}
}

func TestFetchIntoTheStoreAlone(t *testing.T) {
	isolateFetch(t)
	write(t, "model/m.bin", "weights")
	got := decode[fetchResult](t, run(t, "", "fetch", "model", "--store", "store", "-o", "json").expect(t, exitDone).out)
	if err := os.RemoveAll("model"); err != nil || read(t, got.Path+"/m.bin") != "weights" {
		t.Fatalf("%+v, %v", got, err)
	}
	// The digest is a check on what the URI holds, and no stand-in for it.
	run(t, "", "fetch", "model", "--store", "store", "--digest", got.Digest).expect(t, exitFailed)
}

func TestFetchExplainsMisuse(t *testing.T) {
	isolateFetch(t)
	t.Setenv("RCLONE_CONFIG_BOX_TYPE", "sftp")
	write(t, "model/m.tar", "not looked at")
	write(t, "busy/mine.txt", "kept")
	for line, want := range map[string]string{
		"model busy":                   "mine.txt",
		"model busy/mine.txt":          "is a file",
		"model --store busy/mine.txt":  "is a file",
		"pvc://claim/m out":            "only a pod",
		"box:m out":                    "RCLONE_CONFIG_BOX_TYPE",
		"model out --layout flat":      "hub-cache",
		"model out --layout hub-cache": "hf://",
	} {
		run(t, "", strings.Fields("fetch "+line)...).expect(t, exitBadInput, want)
	}
	run(t, "", "fetch", "model", "out", "--unpack", "--include", "*.json").expect(t, exitFailed, "do not reach inside the archive")
	if read(t, "busy/mine.txt") != "kept" {
		t.Error("the other file changed")
	}
}

func TestSecretsAppearInNoOutput(t *testing.T) {
	isolateFetch(t)
	const marker = "MARKER-7f3a"
	repository := artifactsRegistry(t) + "/team/artifacts"
	bucket := s3test.New(t, s3test.Options{})
	bucket.Put("m/a.bin", []byte("weights"))
	// Like real origins, it repeats the request in its errors. The long Retry-After spares the test the retries.
	signed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var status int
		if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err != nil {
			http.Redirect(w, r, strings.TrimPrefix(r.URL.Path, "/redirect")+"?X-Amz-Signature="+marker, http.StatusFound)
			return
		}
		w.Header().Set("Retry-After", "3600")
		http.Error(w, fmt.Sprint(r.URL, r.Header), status)
	}))
	defer signed.Close()
	setenv(t, bucket.Vars())
	setenv(t, map[string]string{
		"AWS_SECRET_ACCESS_KEY": marker, "AWS_SESSION_TOKEN": marker, "HF_TOKEN": marker, "HF_ENDPOINT": signed.URL + "/403",
		"127.0.0.1-headers": `{"X-Key": "` + marker + `"}`, "SLIPWAY_LOG_LEVEL": "debug",
	})
	write(t, "keys/awsAccessKeyID", s3test.AccessKey)
	write(t, "keys/awsSecretAccessKey", marker)

	fails := func(uri string) {
		t.Helper()
		for _, line := range []string{"fetch URI out --report report.json", "fetch URI --store store --job --secret keys", "URI out"} {
			r := run(t, "", strings.Fields(strings.Replace(line, "URI", uri, 1))...).expect(t, exitFailed)
			if all := r.out + r.err + read(t, "report.json"); strings.Contains(all, marker) {
				t.Errorf("%s with %s shows the secret:\n%s", line, uri, all)
			}
		}
	}
	for _, path := range []string{"/403/m.bin?sig=" + marker, "/503/m.bin?sig=" + marker, "/redirect/404/m.bin", "/redirect/503/m.bin", "/redirect/redirect"} {
		fails(signed.URL + path)
	}
	fails(strings.Replace(signed.URL, "://", "://me:"+marker+"@", 1) + "/401/m.bin")
	fails("hf://owner/name")
	for _, forced := range []buckettest.Fault{buckettest.Status(http.StatusForbidden, ""), buckettest.Status(http.StatusServiceUnavailable, "3600"), buckettest.Corrupt} {
		bucket.OnDownload(forced)
		fails("s3://models/m")
	}
	dockerLogin(t, strings.Split(repository, "/")[0], marker)
	fails("oci://" + repository + ":1")
}

func TestFetchAndInitializeFromTheHub(t *testing.T) {
	isolateFetch(t)
	hub, weights := hubtest.Start(t), strings.Repeat("w", hubtest.LFSBytes)
	commit := hub.Commit("acme/iris", "main", map[string][]byte{"config.json": []byte("{}"), "onnx/m.bin": []byte(weights), "data.zip": []byte("kept")})
	hub.Gate("acme/iris", "token")
	t.Setenv("HF_ENDPOINT", hub.URL)
	run(t, "", "fetch", "hf://acme/iris", "out").expect(t, exitFailed, "SourceDenied", "acme/iris", "HF_TOKEN")

	t.Setenv("HF_TOKEN", "token\n")
	run(t, "", "fetch", "hf://acme/iris", "cache", "--layout", "hub-cache", "--exclude", "*.zip").expect(t, exitDone)
	if cached := "cache/models--acme--iris/"; read(t, cached+"refs/main") != commit || read(t, cached+"snapshots/"+commit+"/onnx/m.bin") != weights {
		t.Error("want the commit under refs, and the weights in its snapshot")
	}
	t.Setenv("STORAGE_ALLOW_PATTERNS", `["*.zip"]`)
	run(t, "", "hf://acme/iris:main", "models").expect(t, exitDone)
	if entries, _ := os.ReadDir("models"); len(entries) != 1 || read(t, "models/data.zip") != "kept" {
		t.Errorf("the initializer left %v", entries)
	}

	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.RawQuery, hubtest.Signature) {
			w.Header().Set("Retry-After", "3600")
			http.Error(w, r.URL.String(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	if r := run(t, "", "fetch", "hf://acme/iris", "out").expect(t, exitFailed, "SourceUnavailable"); strings.Contains(r.err, hubtest.Signature) {
		t.Errorf("the signed URL is shown: %s", r.err)
	}
}
