//go:build e2efull && linux

package faults

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/faults/promises"
	"github.com/slipway-ml/slipway/test/rig"
)

const (
	registrySecret = "registry"
	storeClaim     = "store"
)

// onCluster is the Kubernetes target.
type onCluster struct {
	*rig.Cluster
	site      *site
	initImage string
	// addresses holds each service's cluster IP.
	addresses sync.Map
}

func newOnCluster(s *site) target {
	c := &onCluster{Cluster: rig.OpenCluster(s.t), site: s}
	c.initImage = c.PushInitImage()
	s.journal.history.OnCluster = true
	return c
}

func (c *onCluster) host() string     { return rig.Host() }
func (c *onCluster) registry() string { return c.Registry }

func (c *onCluster) settings() []string {
	return []string{
		"SLIPWAY_TARGET=kubernetes", "SLIPWAY_KUBERNETES_KUBECONFIG=" + c.Kubeconfig, "SLIPWAY_KUBERNETES_INIT_IMAGE=" + c.initImage,
		"SLIPWAY_REGISTRY_PULL_ADDRESS=" + c.Registry, "SLIPWAY_KUBERNETES_STORE_CLAIM=" + storeClaim,
		"SLIPWAY_KUBERNETES_REGISTRY_SECRET=" + registrySecret, `SLIPWAY_KUBERNETES_FETCH_ENV={AWS_EC2_METADATA_DISABLED: "true"}`,
	}
}

func (c *onCluster) namespace() string {
	namespace, store := c.Namespace(), c.site.t.TempDir()
	must(0, os.Chmod(store, 0o777)) // the kubelet gives no host directory to a pod's fsGroup
	c.Create(namespace, `{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {https-host: %q, headers: '{"Authorization": "Bearer %s"}'}}`,
		originSecret, c.host(), secrets[originToken])
	c.Create(namespace, `{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
stringData: {.dockerconfigjson: '{"auths": {%q: {"username": %q, "password": %q}}}'}}`, registrySecret, c.site.front.address, registryUser, secrets[registryPassword])
	c.CreateGlobal(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s},
spec: {storageClassName: %[1]s, accessModes: [ReadWriteMany], capacity: {storage: 1Gi}, hostPath: {path: %q}}}`, namespace, store)
	c.Create(namespace, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
spec: {storageClassName: %s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1}}}}`, storeClaim, namespace)
	c.watch(c.site.t.Context(), namespace)
	return namespace
}

// watch notes every version of each object that a Secret's value could have got into.
func (c *onCluster) watch(ctx context.Context, namespace string) {
	informers := dynamicinformer.NewFilteredDynamicSharedInformerFactory(c.Client.Dynamic, 0, namespace, nil)
	for _, resource := range []schema.GroupVersionResource{
		cluster.Deployments, cluster.Services, cluster.Pods, cluster.ConfigMaps, corev1.SchemeGroupVersion.WithResource("events"),
	} {
		must(informers.ForResource(resource).Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: c.note, UpdateFunc: func(_, after any) { c.note(after) },
		}))
	}
	informers.Start(ctx.Done())
}

func (c *onCluster) note(item any) {
	object := item.(*unstructured.Unstructured).DeepCopy()
	object.SetManagedFields(nil)
	c.site.journal.output(fmt.Sprintf("%s %s/%s", object.GetKind(), object.GetNamespace(), object.GetName()), must(object.MarshalJSON()))
	switch ref := events.ModelService(object.GetNamespace(), object.GetName()); object.GetKind() {
	case "Deployment":
		c.site.journal.write(func(h *promises.History) {
			h.Stamps = append(h.Stamps, promises.Stamp{Ref: ref, Order: cluster.StampOf(object).Order})
		})
	case "Service":
		service := must(cluster.Decode[corev1.Service](object))
		c.addresses.Store(ref, "http://"+net.JoinHostPort(service.Spec.ClusterIP, fmt.Sprint(service.Spec.Ports[0].Port)))
	}
}

// Half are baked, since the other two start a pod or a container more for each revision.
func (*onCluster) deliveries() []spec.Delivery {
	return []spec.Delivery{spec.DeliveryBake, spec.DeliveryVolume, spec.DeliveryBake, spec.DeliveryInit}
}

func (c *onCluster) url(ref events.Ref, _ string) string {
	url, _ := c.addresses.Load(ref)
	text, _ := url.(string)
	return text
}

func (*onCluster) disks() []disk { return nil }

// collect reads the logs of the containers that fetched weights, in the pods that are left.
func (c *onCluster) collect() {
	for _, namespace := range c.Namespaces {
		for _, pod := range must(c.PodsIn(namespace).List(c.site.t.Context(), "")) {
			for _, container := range append(pod.Spec.InitContainers, pod.Spec.Containers...) {
				c.site.journal.output(fmt.Sprintf("the log of %s/%s", pod.Name, container.Name), c.Log(pod, container.Name))
			}
		}
	}
}

func TestFaultsOnTheCluster(t *testing.T) {
	t.Parallel()
	holds(t, run(t, "", newOnCluster, *requestsFlag, *faultsFlag))
}
