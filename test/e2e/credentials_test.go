//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// listen serves where pods can reach it, and returns the URL.
func listen(t testing.TB, handler http.Handler) string {
	listener := must(net.Listen("tcp", net.JoinHostPort(rig.Host(), "0")))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	t.Cleanup(func() { _ = server.Close() })
	return "http://" + listener.Addr().String()
}

// bucket brings an S3 server on loopback to the pods, and counts the bytes of objects that it sends.
type bucket struct {
	endpoint string
	sent     atomic.Int64
}

func expose(t *testing.T, upstream string) *bucket {
	b := &bucket{}
	b.endpoint = strings.TrimPrefix(listen(t, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(must(url.Parse(upstream)))
			r.Out.Host = r.In.Host // it is signed
		},
		ModifyResponse: func(r *http.Response) error {
			if r.Request.Method == http.MethodGet && r.Header.Get("ETag") != "" {
				b.sent.Add(r.ContentLength)
			}
			return nil
		},
	}), "http://")
	return b
}

// kserveSecret makes a Secret for the bucket as KServe's manual does.
func (s *space) kserveSecret(name string, b *bucket, keyID string) {
	s.create(`{apiVersion: v1, kind: Secret, stringData: {AWS_ACCESS_KEY_ID: %s, AWS_SECRET_ACCESS_KEY: %s},
metadata: {name: %s, annotations: {serving.kserve.io/s3-endpoint: %q, serving.kserve.io/s3-usehttps: "0"}}}`, keyID, s3test.SecretKey, name, b.endpoint)
}

func (s *space) podLog(pod *corev1.Pod, container string) string {
	stream, err := s.cluster.Client.Log(s.t.Context(), pod.Namespace, pod.Name, corev1.PodLogOptions{Container: container})
	if err != nil {
		return err.Error()
	}
	defer stream.Close()
	return string(must(io.ReadAll(stream)))
}

// neverShows looks for a secret in all that Slipway and the namespace show of the service.
func (h *harness) neverShows(secret string, results ...rig.Result) {
	h.t.Helper()
	places := map[string]string{"results": fmt.Sprint(results), "dev": h.Output()}
	for _, command := range []string{"status", "history", "events", "logs", "logs --stage plan", "logs --stage seed", "logs --stage deploy"} {
		places[command] = h.run(0, append(strings.Fields(command), "iris", "-o", "json")...).String()
	}
	for _, file := range must(filepath.Glob(filepath.Join(h.Dir, "logs", "*"))) {
		places[file] = string(must(os.ReadFile(file)))
	}
	for _, resource := range []string{"pods", "events"} {
		places["the namespace's "+resource] = string(must(must(h.core(resource).List(h.t.Context(), metav1.ListOptions{})).MarshalJSON()))
	}
	for _, pod := range h.allPods() {
		for _, c := range pod.Spec.InitContainers {
			places[pod.Name+" "+c.Name] = h.podLog(pod, c.Name)
		}
	}
	for place, text := range places {
		if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
			h.t.Errorf("the secret shows in %s: %s", place, text)
		}
	}
}

func TestInitReadsAServiceAccountsSecretInSeldonsNames(t *testing.T) {
	h := newHarness(t)
	server := s3test.New(t, s3test.Options{})
	server.Put("iris/weights.json", rig.Weights(t, "private"))
	b := expose(t, server.URL)
	h.create(`{apiVersion: v1, kind: Secret, stringData: {awsAccessKeyID: %s, awsSecretAccessKey: %s},
metadata: {name: keys, annotations: {machinelearning.seldon.io/s3-endpoint: %q, machinelearning.seldon.io/s3-usehttps: "0"}}}`,
		s3test.AccessKey, s3test.SecretKey, b.endpoint)
	h.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}, secrets: [{name: keys}]}`)
	h.kserveSecret("revoked", b, "revoked")

	refused := h.run(1, "apply", "-f", h.file(service{model: "secret: revoked, uri: " + s3test.URI("iris")}))
	contains(t, refused, string(fault.SourceDenied), "the Secret revoked")
	h.neverShows(s3test.SecretKey, refused)

	status := h.deploy(service{model: "uri: " + s3test.URI("iris"), spec: "serviceAccountName: reader"}, "private")
	pod := must(h.cluster.Pods(t.Context(), h.ref))[0]
	if reserved := pod.Spec.InitContainers[0].Resources.Requests.StorageEphemeral().Value(); reserved != status.Models[0].Bytes {
		t.Errorf("%d bytes are reserved for %+v", reserved, status.Models)
	}
	h.neverShows(s3test.SecretKey)

	// The same image, as KServe's webhook would put it in a pod.
	h.create(`{apiVersion: v1, kind: Pod, metadata: {name: kserve}, spec: {restartPolicy: Never,
volumes: [{name: kserve-provision-location, emptyDir: {}}],
initContainers: [{name: storage-initializer, image: %q, args: [%q, /mnt/models], volumeMounts: [{name: kserve-provision-location, mountPath: /mnt/models}],
  env: [{name: AWS_ACCESS_KEY_ID, valueFrom: {secretKeyRef: {name: keys, key: awsAccessKeyID}}},
        {name: AWS_SECRET_ACCESS_KEY, valueFrom: {secretKeyRef: {name: keys, key: awsSecretAccessKey}}},
        {name: S3_ENDPOINT, value: %q}, {name: S3_USE_HTTPS, value: "0"}, {name: AWS_EC2_METADATA_DISABLED, value: "true"}]}],
containers: [{name: server, image: %q, command: [sh, -c, "ls -A /mnt/models && cat /mnt/models/weights.json"], securityContext: {runAsUser: 1000},
  volumeMounts: [{name: kserve-provision-location, mountPath: /mnt/models, readOnly: true}]}]}}`,
		pod.Spec.InitContainers[0].Image, s3test.URI("iris"), b.endpoint, busybox())
	testkit.Eventually(t, "the pod to end", func() error {
		if pod = must(h.cluster.PodsIn(h.ref.Namespace).Get(t.Context(), "kserve")); !cluster.Ended(pod) {
			return fmt.Errorf("%v", pod.Status)
		}
		return nil
	})
	if got := h.podLog(pod, "server"); got != "weights.json\n"+string(rig.Weights(t, "private")) {
		t.Errorf("the server found %q after: %s", got, h.podLog(pod, "storage-initializer"))
	}
}

func TestAnOperatorsInitializerFetchesItsScheme(t *testing.T) {
	s := newSpace(t)
	image := pushInitializer(t, s.ref.Namespace, `[ "$1" = 'vault://iris/$(WEIGHTS)' ] && printf %s "$WEIGHTS" > "$2/weights.json"`)
	h := s.serve(fmt.Sprintf("initializers: {vault: %q}", image))
	h.create(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {WEIGHTS: %q}}`, rig.Weights(t, "from-vault"))
	vault := service{model: `secret: keys, uri: "vault://iris/$(WEIGHTS)"`}
	contains(t, h.run(0, "plan", "-f", h.file(vault)), "unchecked")
	if status := h.deploy(vault, "from-vault"); status.Models[0].Verified != events.VerifiedNone {
		t.Errorf("models: %+v", status.Models)
	}
}

// pushInitializer makes an image of busybox that runs the script on its arguments.
func pushInitializer(t *testing.T, repository, script string) string {
	base := must(remote.Image(must(name.ParseReference(busybox(), name.Insecure))))
	image := must(mutate.Config(base, v1.Config{Env: []string{"PATH=/bin"}, Entrypoint: []string{"sh", "-c", script, "initializer"}}))
	ref := must(name.ParseReference(os.Getenv("E2E_REGISTRY")+"/"+repository+"/initializer:latest", name.Insecure))
	if err := remote.Write(ref, image); err != nil {
		t.Fatal(err)
	}
	return ref.String()
}
