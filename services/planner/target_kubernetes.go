package planner

import (
	"fmt"
	"strings"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

type kubernetesTarget struct {
	*cluster.Cluster
	cfg      config.Config
	registry *registry.Client
}

func newKubernetesTarget(cfg config.Config, client *registry.Client) (kubernetesTarget, error) {
	c, err := cluster.Open(cfg.Kubernetes)
	return kubernetesTarget{Cluster: c, cfg: cfg, registry: client}, err
}

func (t kubernetesTarget) Review(doc spec.ModelService) (notices []string, err error) {
	if err := cluster.Admit(t.cfg.Kubernetes, doc); err != nil {
		return nil, err
	}
	for _, m := range doc.Spec.Models {
		switch {
		case m.Delivery != "" && m.Delivery != spec.DeliveryInit:
			return nil, fault.Permanent(fault.Unsupported, "model %s: on Kubernetes this release has only the delivery init, not %s", m.Name, m.Delivery)
		case m.Secret != "":
			return nil, fault.Permanent(fault.Unsupported, "model %s: this release reads no secret; use an origin that needs none, or upload the files", m.Name)
		case t.cfg.Kubernetes.InitImage == "":
			return nil, fault.Permanent(fault.Unsupported, "pods cannot get weights until the operator sets kubernetes.initImage")
		case !strings.HasPrefix(m.URI, "upload://") && !strings.HasPrefix(m.URI, "file://"):
			notices = append(notices, fmt.Sprintf("model %s comes by init delivery: each pod start, and a rollback, needs its origin", m.Name))
		}
	}
	if route := doc.Spec.Route; route != nil && route.Host == "" && t.cfg.Kubernetes.Domain == "" {
		notices = append(notices, "the route has no host and the operator has set no kubernetes.domain, so the service is in-cluster only")
	}
	return notices, nil
}

func (t kubernetesTarget) Defaults(namespace string) revision.Defaults {
	k := t.cfg.Kubernetes
	return revision.Defaults{
		Target: config.TargetKubernetes, InitImage: k.InitImage, RegistrySecret: k.RegistrySecret, IngressClass: k.IngressClass, Domain: k.Domain,
		Artifacts: t.registry.Artifacts(namespace).Repository(), PlainHTTP: t.cfg.Registry.PlainHTTP,
	}
}

// Stored is 0, since each pod fetches for itself.
func (kubernetesTarget) Stored(string, transfer.Request) int64 { return 0 }
