package check

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/route"
	"github.com/slipway-ml/slipway/internal/scope"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// The processes.
const (
	Planner  = "planner"
	Builder  = "builder"
	Seeder   = "seeder"
	Deployer = "deployer"
)

// Processes lists them in the order in which a request meets them.
var Processes = []string{Planner, Builder, Seeder, Deployer}

// Permission is one verb on one resource.
type Permission struct {
	Verb, Group string
	// Resource may name a subresource, as pods/log does.
	Resource string
	// Name is empty for every object, and Namespace for the whole cluster.
	Name, Namespace string
	// Version is set for an API that a cluster may lack. The permission is needed only where it is served.
	Version string
	// ForCheck marks one that only `slipway check` uses.
	ForCheck bool
}

// Permissions lists all that a process asks of the cluster, given the settings. The chart's roles are held to it.
func Permissions(cfg config.Config, process string) []Permission {
	n := &needs{Config: cfg, served: served(cfg)}
	add := map[string]func(){Planner: n.planner, Builder: n.builder, Seeder: n.seeder, Deployer: n.deployer}[process]
	if add == nil || cfg.Target != config.TargetKubernetes {
		return nil
	}
	add()
	n.leases()
	// One for the whole cluster, or for every object, covers the same for less.
	return slices.DeleteFunc(slices.Clone(n.list), func(p Permission) bool {
		return slices.ContainsFunc(n.list, func(wide Permission) bool { return wide != p && wide.covers(p) })
	})
}

func (p Permission) covers(other Permission) bool {
	return p.Verb == other.Verb && p.Group == other.Group && p.Resource == other.Resource &&
		(p.Name == "" || p.Name == other.Name) && (p.Namespace == "" || p.Namespace == other.Namespace)
}

// A server-side apply that makes an object needs both patch and create.
const manage = "get list watch create patch delete"

var everywhere = []string{""}

// served lists the namespaces of the scope.
func served(cfg config.Config) []string {
	if len(cfg.Scope.Namespaces) == 0 {
		return everywhere
	}
	return cfg.Scope.Namespaces
}

type needs struct {
	config.Config
	served []string
	list   []Permission
}

// on describes RESOURCE[.GROUP].
func on(resource string) Permission {
	r := schema.ParseGroupResource(resource)
	return Permission{Group: r.Group, Resource: r.Resource}
}

func ifServed(r schema.GroupVersionResource) Permission {
	return Permission{Group: r.Group, Resource: r.Resource, Version: r.Version}
}

func (p Permission) named(name string) Permission { p.Name = name; return p }

func (p Permission) forCheck() Permission { p.ForCheck = true; return p }

func (n *needs) need(verbs string, p Permission, namespaces ...string) {
	for _, p.Namespace = range namespaces {
		for p.Verb = range strings.FieldsSeq(verbs) {
			if !slices.Contains(n.list, p) {
				n.list = append(n.list, p)
			}
		}
	}
}

func (n *needs) planner() {
	k := n.Kubernetes
	n.credentials()
	n.jobs()
	for _, resource := range []string{"deployments.apps", "services", "ingresses.networking.k8s.io"} {
		n.need("get", on(resource), n.served...)
	}
	// A document may name any class, but a confined installation may have to do with no right to the cluster.
	if len(n.Scope.Namespaces) == 0 || k.Route.Dialect == "" && defaultKind(k.Route) == spec.RouteIngress {
		n.need("list", on("ingressclasses.networking.k8s.io"), everywhere...)
	}
	if k.Platform == "" {
		n.need("list", on("nodes"), everywhere...)
	}
	if k.Store.ClaimName() != "" {
		n.need("list patch", on("jobs.batch"), n.served...)
		n.need("get", on("persistentvolumeclaims"), n.served...)
	}
	if len(k.CopySecrets) > 0 {
		n.need("create patch delete", on("secrets"), n.served...)
	}
	if k.Checkpoints.On() {
		// A dry run tells whether the namespace admits a restoring pod.
		n.need("create", on("pods"), k.Checkpoints.Namespaces...)
		n.need("get", on("persistentvolumeclaims"), k.Checkpoints.Namespaces...)
	}
	if n.API.KubernetesTokens {
		n.need("create", on("tokenreviews.authentication.k8s.io"), everywhere...)
		n.need("create", on("subjectaccessreviews.authorization.k8s.io"), everywhere...)
	}
	if n.CustomResources.Enabled {
		n.need("get list watch patch", on("modelservices.slipway.dev"), n.served...)
		n.need("patch", on("modelservices/status.slipway.dev"), n.served...)
		n.need("get list watch patch delete", on("attachedmodels.slipway.dev"), n.served...)
		n.need("patch", on("attachedmodels/status.slipway.dev"), n.served...)
		n.need("get list watch patch", on("sizingrequests.slipway.dev"), n.served...)
		n.need("patch", on("sizingrequests/status.slipway.dev"), n.served...)
		n.need("create", on("events"), n.served...)
	}
	if hook := n.CustomResources.Webhook; hook.Listen != "" {
		n.need("create", on("modelservices.slipway.dev").forCheck(), n.served...)
		n.need("get update", on("secrets").named(hook.Secret), k.Namespace)
		n.need("get update", on("validatingwebhookconfigurations.admissionregistration.k8s.io").named(hook.Configuration), everywhere...)
	}
}

func (n *needs) builder() {
	n.credentials()
	if len(n.JobEngines()) > 0 {
		n.jobs()
	}
}

func (n *needs) seeder() {
	store := n.Kubernetes.Store
	n.credentials()
	n.jobs()
	n.need("list", on("jobs.batch"), n.served...)
	if store.ClaimName() != "" {
		n.need("patch", on("jobs.batch"), n.served...)
		n.need("get patch", on("persistentvolumeclaims"), n.served...)
	}
	if store.StorageClass != "" {
		n.need("create delete", on("persistentvolumeclaims"), n.served...)
		n.need("get", on("storageclasses.storage.k8s.io").named(store.StorageClass).forCheck(), everywhere...)
	}
}

func (n *needs) deployer() {
	k := n.Kubernetes
	for _, resource := range cluster.Written() {
		n.need(manage, on(resource.GroupResource().String()), n.served...)
	}
	n.routes()
	n.groups()
	n.dynamo()
	n.diagnosis()
	// For hosts of attached models.
	n.need(manage, on("configmaps"), n.served...)
	n.need("get create", on("pods/proxy"), n.served...)
	n.need("watch", on("pods"), n.served...)
	n.need("get list create delete", on("jobs.batch"), n.served...)
	n.need("get list create patch delete", on("persistentvolumeclaims"), n.served...)
	if len(k.CopySecrets) > 0 {
		n.need(manage, on("secrets"), n.served...)
		n.need("get list watch", on("secrets"), k.Namespace)
	}
}

// dynamo is for the runtime's accounts. With no right to escalate or bind, the deployer must itself have what it grants.
func (n *needs) dynamo() {
	if !n.Kubernetes.Dynamo.Enabled {
		return
	}
	for _, resource := range []string{"serviceaccounts", "roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io"} {
		n.need(manage, on(resource), n.served...)
	}
	n.need("get list watch", on("endpointslices.discovery.k8s.io"), n.served...)
	n.need("get list watch create patch", on("dynamoworkermetadatas.nvidia.com"), n.served...)
	n.need("get patch update", on("deployments/scale.apps"), n.served...)
	n.need("get patch update", on("scalingadapters/scale.slipway.dev"), n.served...)
}

// groups is for replicas that span nodes.
func (n *needs) groups() {
	for _, resource := range cluster.GroupResources() {
		n.need(manage, ifServed(resource), n.served...)
	}
	if n.Kubernetes.Groups.SSHKeys {
		n.need("create", on("secrets"), n.served...)
	}
}

func (n *needs) routes() {
	r, places := n.Kubernetes.Route, n.served
	if r.Shared.Service != "" {
		places = append(slices.Clone(places), r.Shared.Namespace)
		n.need("get", on("services").named(r.Shared.Service), r.Shared.Namespace)
	}
	for _, resource := range route.Resources() {
		p := ifServed(resource)
		if resource == cluster.Ingresses {
			p.Version = ""
		}
		n.need(manage, p, places...)
	}
	if r.AllowPickers {
		for _, resource := range []string{route.Pools.GroupResource().String(), "serviceaccounts", "roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io"} {
			n.need(manage, on(resource), n.served...)
		}
		for _, resource := range route.PickerReads() {
			n.need("get list watch", on(resource.String()), n.served...)
		}
	}
	if !n.Kubernetes.SkipRouteCheck {
		n.need("get", on("ingressclasses.networking.k8s.io"), everywhere...)
	}
	n.need("get", ifServed(gateways), n.served...)
	for _, gateway := range append(slices.Clone(r.AllowGateways), r.Gateway) {
		if namespace, name, qualified := strings.Cut(gateway, "/"); qualified {
			n.need("get", ifServed(gateways).named(name), namespace)
		}
	}
	if namespace, name, qualified := strings.Cut(r.Gateway, "/"); r.Kind == spec.RouteVirtualService && qualified {
		n.need("get", ifServed(istioGateways).named(name).forCheck(), namespace)
	}
}

// credentials is for reading an origin or a registry as a request does.
func (n *needs) credentials() {
	n.need("get list", on("secrets"), n.served...)
	n.need("get", on("serviceaccounts"), n.served...)
	for _, name := range n.Kubernetes.CopySecrets {
		n.need("get", on("secrets").named(name), n.Kubernetes.Namespace)
	}
}

func (n *needs) jobs() {
	n.need("get create delete", on("jobs.batch"), n.served...)
	n.diagnosis()
}

// diagnosis is for following a pod, and saying why it does not start.
func (n *needs) diagnosis() {
	n.need("list", on("pods"), n.served...)
	n.need("get", on("pods/log"), n.served...)
	n.need("list", on("events"), n.served...)
}

func (n *needs) leases() {
	leases := on("leases.coordination.k8s.io")
	if len(n.Scope.Namespaces) == 0 {
		n.need("list watch delete", leases.named(scope.LeaseName), everywhere...)
	} else {
		n.need("create", leases, n.served...)
		n.need("get update", leases.named(scope.LeaseName), n.served...)
	}
}
