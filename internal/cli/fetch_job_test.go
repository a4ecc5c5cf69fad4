package cli

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/bucket/buckettest"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// isolateFetch also keeps this machine's credentials, endpoints and identity from the sources.
func isolateFetch(t *testing.T) {
	t.Helper()
	isolate(t)
	prefixes := []string{"AWS_", "S3_", "HF_", "HUGGING_", "GOOGLE_", "AZURE_", "STORAGE_", "RCLONE_", "DOCKER_", "HTTP_", "HTTPS_", "NO_PROXY", "SSL_"}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(name), prefix) }) {
			t.Setenv(name, "")
		}
	}
	setenv(t, map[string]string{"HOME": t.TempDir(), "DOCKER_CONFIG": t.TempDir(), "AWS_EC2_METADATA_DISABLED": "true"})
}

func setenv(t *testing.T, vars map[string]string) {
	for name, value := range vars {
		t.Setenv(name, value)
	}
}

// artifactsRegistry starts a registry that the Docker config opens, and returns its address.
func artifactsRegistry(t *testing.T) string {
	t.Helper()
	server, err := embedded.StartRegistry("127.0.0.1:0", t.TempDir(), "user", "password")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	dockerLogin(t, server.Addr(), "password")
	return server.Addr()
}

func dockerLogin(t *testing.T, host, password string) {
	write(t, os.Getenv("DOCKER_CONFIG")+"/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": %q}}}`, host, password))
}

// fetchJob runs fetch with --job, checks the form of all that it prints, and returns the last line.
func fetchJob(t *testing.T, line string) (last api.JobLine) {
	t.Helper()
	r := run(t, "", strings.Fields("fetch --job --plain-http "+line)...)
	for text := range strings.Lines(r.out) {
		last = decode[api.JobLine](t, text)
	}
	if r.err != "" || r.code > exitFailed || (r.code == exitFailed) != (last.Failure != nil) {
		t.Fatalf("exit %d\nstdout: %s\nstderr: %s", r.code, r.out, r.err)
	}
	return last
}

func wantFailure(t *testing.T, last api.JobLine, reason fault.Reason, parts ...string) {
	t.Helper()
	if last.Failure == nil || last.Failure.Reason != reason || last.Fetched != nil || last.Pinned != "" {
		t.Fatalf("got %+v with %+v, want only %s", last, last.Failure, reason)
	}
	contains(t, last.Failure.Message, parts...)
}

func TestPodsPinProbeSeedAndInit(t *testing.T) {
	isolateFetch(t)
	repository := artifactsRegistry(t) + "/team-a/slipway_artifacts"
	bucket := s3test.New(t, s3test.Options{})
	bucket.Put("m/a.bin", []byte("weights"))
	bucket.Put("m/README.md", []byte("left out"))
	write(t, "secrets/keys/awsAccessKeyID", s3test.AccessKey+"\n")
	write(t, "secrets/keys/awsSecretAccessKey", s3test.SecretKey+"\n")
	anonymous := s3test.URI("m") + " --setting AWS_ENDPOINT_URL=" + bucket.URL
	model := anonymous + " --secret secrets/keys"

	// These would open the bucket, but were not given for its endpoint.
	setenv(t, map[string]string{"AWS_ACCESS_KEY_ID": s3test.AccessKey, "AWS_SECRET_ACCESS_KEY": s3test.SecretKey})
	wantFailure(t, fetchJob(t, anonymous+" --pin "+repository), fault.SourceDenied, "s3://models/m", "Secret")

	pinned := model + " --listing " + repository + "@" + fetchJob(t, model+" --exclude *.md --pin "+repository).Pinned
	if probed := fetchJob(t, pinned+" --probe").Fetched; probed == nil || *probed != (api.Fetched{}) {
		t.Errorf("probed %+v", probed)
	}
	seeded := fetchJob(t, pinned+" --store store").Fetched
	if seeded == nil || seeded.Files != 1 || seeded.FetchedBytes != 7 || seeded.Verified != "checksum" {
		t.Fatalf("seeded %+v", seeded)
	}
	run(t, "", strings.Fields("fetch --plain-http "+pinned+" out --report report.json --digest "+seeded.Digest)...).expect(t, exitDone)
	if tree := "store/trees/" + strings.TrimPrefix(seeded.Digest, "sha256:"); read(t, tree+"/a.bin") != "weights" || read(t, "out/a.bin") != "weights" {
		t.Error("want the weights in the tree and in the directory")
	}

	bucket.Put("m/a.bin", []byte("changed"))
	wantFailure(t, fetchJob(t, pinned+" --probe"), fault.SourceChanged)
	bucket.OnRequest(buckettest.Status(http.StatusForbidden, ""))
	wantFailure(t, fetchJob(t, pinned+" --store empty"), fault.SourceDenied, "the Secret keys")
	other := bucket.Put("other/a.bin", []byte("not the weights"))
	bucket.OnRequest(nil)
	wantFailure(t, fetchJob(t, strings.Replace(strings.Split(pinned, " --listing")[0], "s3://models/m", other, 1)+" --setting AWS_CA_BUNDLE=/not/mounted --store store --digest "+seeded.Digest), fault.ChecksumMismatch)
	asked := bucket.Requests()
	if again := fetchJob(t, pinned+" --store store --known "+seeded.Digest).Fetched; again == nil || again.Bytes != 7 || bucket.Requests() != asked {
		t.Errorf("with the tree in the store: %+v after %d requests", again, bucket.Requests()-asked)
	}
}

func TestJobsReportBadInputAndLimits(t *testing.T) {
	isolateFetch(t)
	write(t, "m/a", "a")
	write(t, "m/b", "b")
	wantFailure(t, fetchJob(t, "gopher://m --store store"), fault.Unsupported, "gopher")
	wantFailure(t, fetchJob(t, "m --store store --secret secrets/absent"), fault.CredentialsNotFound, "absent")
	wantFailure(t, fetchJob(t, "m --store store --setting NAME"), fault.InvalidRequest, "--setting")
	wantFailure(t, fetchJob(t, "m --store store --probe"), fault.InvalidRequest, "--probe")
	t.Setenv("SLIPWAY_LIMITS_MODEL_FILES", "1")
	wantFailure(t, fetchJob(t, "m --store store"), fault.LimitExceeded, "limits.modelFiles")
}

func TestReportsOfAFullDiskAndAStoppedPod(t *testing.T) {
	if report := reportOf(fault.Permanent(fault.NoSpace, "%w", transfer.SpaceError{Short: 42})); report.ShortBytes != 42 || !report.Permanent {
		t.Errorf("got %+v", report)
	}
	if report := reportOf(fmt.Errorf("read: %w", context.Canceled)); report.Permanent || report.Reason != fault.WorkerLost {
		t.Errorf("got %+v", report)
	}
}
