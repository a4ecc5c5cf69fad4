package revision

import (
	"maps"
	"slices"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Ways in which a model reaches a pod without Slipway reading it. No document can ask for them by name.
const (
	// DeliveryClaim mounts a pvc:// model as it is.
	DeliveryClaim spec.Delivery = "claim"
	// DeliveryInitializer has the operator's image for the scheme fetch the model.
	DeliveryInitializer spec.Delivery = "initializer"
	// DeliveryServer has a host's server download an attached model.
	DeliveryServer spec.Delivery = "server"
)

// Delivery says how a model reaches the revision's replicas. The local target serves all from its store.
func (r *Revision) Delivery(m spec.Model) spec.Delivery {
	switch {
	case m.Delivery == DeliveryServer:
		return DeliveryServer
	case r.Defaults.Target != config.TargetKubernetes:
		return spec.DeliveryVolume
	case m.Scheme() == "pvc":
		return DeliveryClaim
	case r.Defaults.Initializers[m.Scheme()] != "":
		return DeliveryInitializer
	case m.Delivery != "":
		return m.Delivery
	case r.Defaults.StoreClaim != "":
		return spec.DeliveryVolume
	}
	return spec.DeliveryInit
}

// Layered reports whether a model becomes layers of an image, on either target.
func Layered(m spec.Model) bool {
	return m.Delivery == spec.DeliveryBake || m.Delivery == spec.DeliveryImage
}

// Baked lists the models that become part of the service's image. Code that runs on the host has none.
func (r *Revision) Baked() []spec.Model {
	return slices.DeleteFunc(r.Spec().Models, func(m spec.Model) bool { return m.Delivery != spec.DeliveryBake || r.Pins.Build.OnHost })
}

// Unchecked reports whether a model has no pin, since Slipway never reads it.
func (r *Revision) Unchecked(m spec.Model) bool {
	delivery := r.Delivery(m)
	return delivery == DeliveryClaim || delivery == DeliveryInitializer || delivery == DeliveryServer
}

// Access refers to the credentials for a model's origin. It holds no value of any Secret.
type Access struct {
	// Secrets names those that apply: the model's own, or else some of the ServiceAccount's.
	Secrets []string `json:"secrets,omitempty"`
	// Settings are the variables that annotations of those and of the ServiceAccount stand for, such as an endpoint.
	Settings map[string]string `json:"settings,omitempty"`
	// Identity means that only a pod with the ServiceAccount can read the origin.
	Identity bool `json:"identity,omitempty"`
	// AzureIdentity means that such a pod needs the label by which Azure's webhook finds it.
	AzureIdentity bool `json:"azureIdentity,omitempty"`
}

// WithAccess returns a copy of the revision in which one model has the given access.
func (r *Revision) WithAccess(model string, access Access) *Revision {
	with := *r
	with.Access = map[string]Access{}
	maps.Copy(with.Access, r.Access)
	with.Access[model] = access
	return &with
}
