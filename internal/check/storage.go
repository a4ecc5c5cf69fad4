package check

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
)

// blockDrivers make volumes whose file system only one node can mount.
var blockDrivers = []string{
	"ebs.csi.aws.com", "kubernetes.io/aws-ebs", "pd.csi.storage.gke.io", "kubernetes.io/gce-pd", "disk.csi.azure.com", "kubernetes.io/azure-disk",
}

func storage(ctx context.Context, s *site) finding {
	store, namespaces := s.Kubernetes.Store, s.tenants()
	var findings []finding
	switch {
	case store.ClaimName() == "":
		return skipped("kubernetes.store is not set, so each pod fetches its own weights")
	case store.StorageClass != "":
		findings = append(findings, s.storageClass(ctx, store.StorageClass))
	case len(namespaces) == 0:
		return skipped("each namespace must have the claim %s; name one with -n", store.Claim)
	}
	for _, namespace := range namespaces {
		findings = append(findings, s.claim(ctx, namespace))
	}
	return worst(findings...)
}

func (s *site) storageClass(ctx context.Context, name string) finding {
	const choose = "set kubernetes.store.storageClass to a ReadWriteMany class, such as one of NFS, EFS or Filestore; `kubectl get storageclass` lists them"
	switch class, err := cluster.In[storagev1.StorageClass](s.cluster, storagev1.SchemeGroupVersion.WithResource("storageclasses"), "").Get(ctx, name); {
	case err != nil:
		return unread("the StorageClass "+name, err)
	case class == nil:
		return failed("there is no StorageClass %s", name).fix(choose)
	case slices.Contains(blockDrivers, class.Provisioner):
		return failed("the StorageClass %s makes disks (%s), which nodes cannot share", name, class.Provisioner).fix(choose)
	default:
		return ok("the StorageClass %s exists, with the provisioner %s", name, class.Provisioner)
	}
}

func (s *site) claim(ctx context.Context, namespace string) finding {
	store := s.Kubernetes.Store
	what := "the claim " + namespace + "/" + store.ClaimName()
	switch claim, err := s.cluster.ClaimsIn(namespace).Get(ctx, store.ClaimName()); {
	case err != nil:
		return unread(what, err)
	case claim == nil && store.StorageClass != "":
		return ok("%s will be made when it is first needed", what)
	case claim == nil:
		return failed("%s, which kubernetes.store.claim names, does not exist", what).fix("create it as ReadWriteMany, or set kubernetes.store.storageClass")
	case claim.Status.Phase != corev1.ClaimBound:
		return warning("%s is %s", what, claim.Status.Phase).
			fix("unless its class waits for a first pod, see `kubectl describe pvc -n %s %s`", namespace, claim.Name)
	case !slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany):
		return warning("%s is not ReadWriteMany, so pods on a second node cannot mount it", what).fix("make it anew as ReadWriteMany")
	}
	return ok("%s is bound", what)
}
