package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/kube"
)

const annotationInstallation = "slipway.dev/installation"

// Sign records on an object which installation writes it.
func Sign(object metav1.Object, installation string) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{annotationInstallation: installation}))
}

// Rival names the installation that signed an object, if that is not this one. One that is unsigned is anybody's.
func Rival(object metav1.Object, installation string) string {
	if signed := object.GetAnnotations()[annotationInstallation]; signed != installation {
		return signed
	}
	return ""
}

// Keeper is the object whose signature stands for the whole service, or nil. The Deployment is the first to be written.
func (o Objects) Keeper(ref events.Ref) *kube.Object {
	for _, object := range []*kube.Object{o[Deployments], o[Services]} {
		if object != nil && kube.Belongs(object, ref) {
			return object
		}
	}
	return nil
}

// RivalOf names the other installation that runs the service, or is "".
func (c *Cluster) RivalOf(ctx context.Context, ref events.Ref, installation string) (string, error) {
	objects, err := c.Objects(ctx, ref)
	if keeper := objects.Keeper(ref); keeper != nil {
		return Rival(keeper, installation), nil
	}
	return "", err
}
