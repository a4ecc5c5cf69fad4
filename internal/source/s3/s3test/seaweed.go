package s3test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// Seaweed is a running SeaweedFS that has [Bucket], for [AccessKey] and [SecretKey].
type Seaweed struct {
	// URL is the S3 endpoint.
	URL string
	// Client may do anything there.
	Client *s3.Client
	t      testing.TB
}

// SeaweedFS starts weed from PATH, and stops it when the test ends. Its S3
// endpoint listens on listenHost, a local address, and the rest on loopback.
func SeaweedFS(t testing.TB, listenHost string) *Seaweed {
	t.Helper()
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
		AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.ip.bind=" + listenHost,
	}
	ports := freePorts(t, 8)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	var log bytes.Buffer
	cmd := exec.Command("weed", args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, []string{"HOME=" + dir, "AWS_EC2_METADATA_DISABLED=true"}, &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("this test needs SeaweedFS: %v", err)
	}
	running, exited := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait()
		exited()
	}()
	stop := func() {
		_ = cmd.Process.Kill()
		<-running.Done()
	}
	t.Cleanup(stop)

	s := &Seaweed{URL: "http://" + net.JoinHostPort(listenHost, ports[0]), t: t}
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.URL, Region: "us-east-1", UsePathStyle: true, HTTPClient: &http.Client{Transport: &http.Transport{}},
		Credentials: credentials.NewStaticCredentialsProvider(AccessKey, SecretKey, ""), Retryer: aws.NopRetryer{},
	})
	ctx, cancel := context.WithTimeout(running, 3*time.Minute)
	defer cancel()
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)}) // The write shows whether it is there.
		_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: new(".ready"), Body: strings.NewReader("yes")})
		if err == nil {
			s.Remove(".ready")
			return s
		}
		if ctx.Err() != nil {
			stop()
			t.Fatalf("SeaweedFS did not start: %v\n%s", err, &log)
		}
	}
}

func freePorts(t testing.TB, n int) (ports []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		ports = append(ports, strconv.Itoa(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// Vars are the variables that lead to the server and open its bucket.
func (s *Seaweed) Vars() map[string]string { return vars(s.URL) }

// Put makes or replaces an object, and returns its URI.
func (s *Seaweed) Put(key string, data []byte) string { return s.Upload(key, data, Upload{}) }

// Upload is Put with a choice of Checksum and Parts.
func (s *Seaweed) Upload(key string, data []byte, u Upload) string {
	s.t.Helper()
	ctx, algorithm := s.t.Context(), types.ChecksumAlgorithm(strings.ToUpper(u.Checksum))
	if u.Parts == nil {
		_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: new(Bucket), Key: &key, Body: bytes.NewReader(data), ChecksumAlgorithm: algorithm})
		s.check(err)
		return URI(key)
	}
	upload, err := s.Client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: new(Bucket), Key: &key, ChecksumAlgorithm: algorithm})
	s.check(err)
	var done types.CompletedMultipartUpload
	for i, size := range u.Parts {
		number := new(int32(i + 1))
		part, err := s.Client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: new(Bucket), Key: &key, UploadId: upload.UploadId, PartNumber: number, Body: bytes.NewReader(data[:size]), ChecksumAlgorithm: algorithm,
		})
		s.check(err)
		data = data[size:]
		done.Parts = append(done.Parts, types.CompletedPart{
			PartNumber: number, ETag: part.ETag, ChecksumSHA256: part.ChecksumSHA256, ChecksumSHA1: part.ChecksumSHA1,
			ChecksumCRC64NVME: part.ChecksumCRC64NVME, ChecksumCRC32C: part.ChecksumCRC32C, ChecksumCRC32: part.ChecksumCRC32,
		})
	}
	_, err = s.Client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{Bucket: new(Bucket), Key: &key, UploadId: upload.UploadId, MultipartUpload: &done})
	s.check(err)
	return URI(key)
}

// Remove deletes an object.
func (s *Seaweed) Remove(key string) {
	s.t.Helper()
	_, err := s.Client.DeleteObject(s.t.Context(), &s3.DeleteObjectInput{Bucket: new(Bucket), Key: &key})
	s.check(err)
}

// KeepVersions turns versioning on.
func (s *Seaweed) KeepVersions() {
	s.t.Helper()
	_, err := s.Client.PutBucketVersioning(s.t.Context(), &s3.PutBucketVersioningInput{
		Bucket: new(Bucket), VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	s.check(err)
}

func (s *Seaweed) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("SeaweedFS: %v", err)
	}
}
