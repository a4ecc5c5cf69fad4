package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxLeaseDuration is also the most that is believed of another installation's lease.
const MaxLeaseDuration = 10 * time.Minute

// Scope says which namespaces an installation serves.
type Scope struct {
	// Namespaces is empty for the whole cluster.
	Namespaces []string `yaml:"namespaces"`
	// Installation tells this one from others in the cluster. Empty means kubernetes.namespace.
	Installation  string        `yaml:"installation"`
	LeaseDuration time.Duration `yaml:"leaseDuration"`
}

func defaultScope() Scope { return Scope{LeaseDuration: 30 * time.Second} }

// Installation is the name under which leases are held and objects are written.
func (c Config) Installation() string { return cmp.Or(c.Scope.Installation, c.Kubernetes.Namespace) }

func (c Config) validateScope() error {
	var problems []error
	if d := c.Scope.LeaseDuration; d < 2*time.Second || d > MaxLeaseDuration || d%time.Second != 0 {
		problems = append(problems, errors.New("scope.leaseDuration must be whole seconds, from 2s to 10m"))
	}
	onCluster := c.Target == TargetKubernetes
	if (onCluster || c.Scope.Installation != "") && len(validation.IsDNS1123Subdomain(c.Installation())) > 0 {
		problems = append(problems, fmt.Errorf("scope.installation, or else kubernetes.namespace, is %q; it must be a name such as team-a", c.Installation()))
	}
	for i, namespace := range c.Scope.Namespaces {
		switch {
		case len(validation.IsDNS1123Label(namespace)) > 0:
			problems = append(problems, fmt.Errorf("scope.namespaces has %q, which is not a namespace's name; leave the list empty to serve them all", namespace))
		case slices.Contains(c.Scope.Namespaces[:i], namespace):
			problems = append(problems, fmt.Errorf("scope.namespaces has %s twice", namespace))
		case onCluster && (namespace == c.Kubernetes.Namespace || strings.HasPrefix(namespace, "kube-")):
			problems = append(problems, fmt.Errorf("scope.namespaces has %s, but no service may run in kubernetes.namespace or in a kube-* namespace; take it out", namespace))
		}
	}
	return errors.Join(problems...)
}
