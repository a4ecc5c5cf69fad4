//go:build e2e && linux

package bench

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

const thousand = 1000

// BenchmarkThousand needs a cluster with no node. Slipway goes second, and so has the fuller API server.
func BenchmarkThousand(b *testing.B) {
	c, registry := rig.OpenCluster(b), testkit.Registry(b)
	dev := rig.StartDevWith(b, map[string]string{
		"SLIPWAY_REGISTRY_USERNAME": registry.Username, "SLIPWAY_REGISTRY_PASSWORD": registry.Password, "SLIPWAY_REGISTRY_SHARED": "shared",
		"SLIPWAY_KUBERNETES_PLATFORM": "linux/amd64", // which a node would say
	}, "--kubeconfig", c.Kubeconfig, "--registry", registry.Address)
	doc := spec.ModelService{APIVersion: "slipway.dev/v1", Kind: "ModelService", Spec: spec.ServiceSpec{Image: pushImage(b, registry)}}
	standInForKubelets(b, c)

	sample := c.Namespace()
	dev.Exits(0, "apply", "-n", sample, "-f", copies(b, doc, "one", 1, nil))
	objects := objectsOf(b, c, sample)

	direct := watchProgress(b, c)
	kubectl(b, c, "apply", "--server-side", "-n", direct.namespace, "-f", manifest(b, objects, thousand))
	peerStored, peerReady := direct.stored(len(objects)*thousand), direct.available(thousand)

	documents, own := copies(b, doc, "one", thousand, nil), watchProgress(b, c)
	if out, err := dev.Command(b.Context(), "apply", "-n", own.namespace, "-f", documents).CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out[max(len(out)-2000, 0):])
	}
	ready := time.Since(own.began)
	b.Log("processor time of NATS, etcd and the registry: ", processorTime(dev.PID()))
	for process, pids := range dev.Info().PIDs {
		b.Logf("of the %s: %s", process, processorTime(pids[0]))
	}

	compare(b, "1,000 services at once, until all objects are stored", own.stored(len(objects)*thousand), "kubectl apply", peerStored, 2)
	compare(b, "1,000 services at once, until all are Ready", ready, "kubectl apply, all available", peerReady, 2)
	measureIdle(b, c, dev)
}

func pushImage(b *testing.B, registry config.Registry) string {
	ref := registry.Address + "/shared/server:1"
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: v1.Config{Entrypoint: []string{"/server"}}}))
	must(0, remote.Write(must(name.ParseReference(ref)), image, remote.WithContext(b.Context()),
		remote.WithAuth(&authn.Basic{Username: registry.Username, Password: registry.Password})))
	return ref
}

func follow(b *testing.B, c *rig.Cluster, namespace string, resource schema.GroupVersionResource, handler cache.ResourceEventHandlerFuncs) {
	informer := dynamicinformer.NewFilteredDynamicInformer(c.Client.Dynamic, resource, namespace, 0, nil, nil).Informer()
	must(informer.AddEventHandler(handler))
	go informer.RunWithContext(b.Context())
	cache.WaitForCacheSync(b.Context().Done(), informer.HasSynced)
}

// standInForKubelets calls each pod ready as soon as it is made.
func standInForKubelets(b *testing.B, c *rig.Cluster) {
	follow(b, c, "", cluster.Pods, cache.ResourceEventHandlerFuncs{AddFunc: func(item any) {
		pod := item.(*unstructured.Unstructured)
		status := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": %q}]}}`, time.Now().Format(time.RFC3339))
		go func() {
			// A pod that this misses holds the benchmark up until it fails.
			_, _ = c.Client.Dynamic.Resource(cluster.Pods).Namespace(pod.GetNamespace()).Patch(b.Context(), pod.GetName(), types.MergePatchType, status, metav1.PatchOptions{}, "status")
		}()
	}})
}

// progress notes when each object of a new namespace appears, and when each Deployment is available.
type progress struct {
	b         *testing.B
	namespace string
	began     time.Time

	mu          sync.Mutex
	made, ready []time.Duration
}

func watchProgress(b *testing.B, c *rig.Cluster) *progress {
	p, seen := &progress{b: b, namespace: c.Namespace()}, map[string]bool{}
	note := func(item any, isNew bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if isNew {
			p.made = append(p.made, time.Since(p.began))
		}
		object := item.(*unstructured.Unstructured)
		if available, _, _ := unstructured.NestedInt64(object.Object, "status", "availableReplicas"); available > 0 && !seen[object.GetName()] {
			seen[object.GetName()], p.ready = true, append(p.ready, time.Since(p.began))
		}
	}
	for _, resource := range cluster.Written() {
		follow(b, c, p.namespace, resource, cache.ResourceEventHandlerFuncs{
			AddFunc: func(item any) { note(item, true) }, UpdateFunc: func(_, item any) { note(item, false) },
		})
	}
	p.began = time.Now()
	return p
}

func (p *progress) stored(count int) time.Duration    { return p.await(&p.made, count) }
func (p *progress) available(count int) time.Duration { return p.await(&p.ready, count) }

func (p *progress) await(times *[]time.Duration, count int) (took time.Duration) {
	for step := count / 10; step <= count; step += count / 10 { // it may take its time, so long as it moves
		testkit.Eventually(p.b, "the cluster to move", func() error {
			p.mu.Lock()
			defer p.mu.Unlock()
			if len(*times) < step {
				return fmt.Errorf("%d of %d are done", len(*times), count)
			}
			took = (*times)[step-1]
			return nil
		})
	}
	return took
}
