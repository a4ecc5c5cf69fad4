package rig

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/image"
)

// Cluster is the one in E2E_KUBECONFIG, with the registry in E2E_REGISTRY.
type Cluster struct {
	*cluster.Cluster
	Kubeconfig, Registry string
	// Namespaces lists those that [Cluster.Namespace] has made.
	Namespaces []string
	t          testing.TB
}

// OpenCluster fails the test if there is none.
func OpenCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, Kubeconfig: os.Getenv("E2E_KUBECONFIG"), Registry: os.Getenv("E2E_REGISTRY")}
	if c.Kubeconfig == "" || c.Registry == "" {
		t.Fatal("E2E_KUBECONFIG or E2E_REGISTRY is not set; see docs/contributing.md")
	}
	var err error
	c.Cluster, err = cluster.Open(config.Kubernetes{Kubeconfig: c.Kubeconfig})
	c.check(err)
	return c
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Host is where pods reach this machine: at the registry's address.
func Host() string { return (&url.URL{Host: os.Getenv("E2E_REGISTRY")}).Hostname() }

// Namespace makes one, until the test ends.
func (c *Cluster) Namespace() string {
	c.t.Helper()
	namespace := c.CreateGlobal(`{apiVersion: v1, kind: Namespace, metadata: {generateName: e2e-}}`).GetName()
	c.Namespaces = append(c.Namespaces, namespace)
	return namespace
}

// Create makes an object, given as YAML, and returns it with the client of its resource.
func (c *Cluster) Create(namespace, format string, args ...any) (*unstructured.Unstructured, dynamic.ResourceInterface) {
	c.t.Helper()
	object, text := &unstructured.Unstructured{}, fmt.Sprintf(format, args...)
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		c.t.Fatalf("%v in: %s", err, text)
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	client := c.Client.Dynamic.Resource(resource).Namespace(namespace)
	made, err := client.Create(c.t.Context(), object, metav1.CreateOptions{})
	c.check(err)
	return made, client
}

// CreateGlobal makes an object that no namespace holds, until the test ends.
func (c *Cluster) CreateGlobal(format string, args ...any) *unstructured.Unstructured {
	c.t.Helper()
	object, client := c.Create("", format, args...)
	c.t.Cleanup(func() {
		if err := client.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{}); err != nil {
			c.t.Error(err)
		}
	})
	return object
}

// Log is empty if the container has not run, or its pod has gone.
func (c *Cluster) Log(pod *corev1.Pod, container string) []byte {
	stream, err := c.Client.Log(c.t.Context(), pod.Namespace, pod.Name, corev1.PodLogOptions{Container: container})
	if err != nil {
		return nil
	}
	defer stream.Close()
	text, _ := io.ReadAll(stream)
	return text
}

// PushInitImage pushes an image of the slipway under test, for `slipway serve`, and returns its name.
func (c *Cluster) PushInitImage() string {
	c.t.Helper()
	spool, err := os.Create(filepath.Join(c.t.TempDir(), "layer"))
	c.check(err)
	defer spool.Close()
	img, err := image.OfProgram(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}, Binary(), "/slipway", spool)
	c.check(err)
	digest, err := img.Digest()
	c.check(err)
	ref, err := name.NewDigest(c.Registry+"/tools/slipway@"+digest.String(), name.Insecure)
	c.check(err)
	c.check(remote.Write(ref, img, remote.WithContext(c.t.Context())))
	return ref.String()
}
