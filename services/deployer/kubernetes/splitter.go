package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchpod"
	"github.com/slipway-ml/slipway/internal/podset"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

const (
	splitterReplicas = 2
	splitterPort     = 8080
	splitterUser     = 65532
)

// syncSplitter applies the proxy that divides the traffic, and withholds the share until it answers. has is the share so far.
func (p *pass) syncSplitter(ctx context.Context, s *share, has int, report *target.Report) error {
	if _, err := p.put(ctx, p.serving.service(p.serving.meta(stableName(p.want.rev)), podset.Stable)); err != nil {
		return err
	}
	// It starts beside the canary, before it has traffic.
	deployment, err := p.want.splitter(cmp.Or(s.percent, p.goal.Canary))
	if err != nil {
		return err
	}
	splitter, err := p.roll(ctx, deployment, podset.Splitter)
	if err != nil {
		return err
	}
	own := p.assess(ctx, splitter)
	if !own.Ready && (has == 0 || !splitter.answers()) {
		s.percent = 0
	}
	if report.Problem != nil {
		own.Problem = nil // the model's pods say more
	}
	include(report, own)
	return nil
}

func (m *manifest) splitter(percent int) (*appsv1.Deployment, error) {
	ref := m.rev.Ref
	if m.rev.Defaults.InitImage == "" {
		return nil, fault.Permanent(fault.Unsupported,
			"a canary behind this route needs a proxy, and there is no image for it; have the operator set kubernetes.initImage, or use a route of kind HTTPRoute")
	}
	host := func(service string) string { return fmt.Sprintf("%s.%s.svc:%d", service, ref.Namespace, servicePort) }
	args := []string{
		"split", "--listen", ":" + strconv.Itoa(splitterPort),
		"--stable", host(stableName(m.rev)), "--canary", host(canaryName(m.rev)), "--percent", strconv.Itoa(percent),
	}
	if m.spec.Protocol == spec.ProtocolGRPC {
		args = append(args, "--h2c")
	}
	proxy, err := fetchpod.Slipway(cluster.ServerContainer, m.rev.Defaults, args...)
	if err != nil {
		return nil, err
	}
	proxy.Env = nil // the variables are for fetching
	proxy.Ports = []corev1.ContainerPort{{Name: portName, ContainerPort: splitterPort, Protocol: corev1.ProtocolTCP}}
	proxy.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(portName)}}, PeriodSeconds: 1}
	proxy.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: int64(drain.Seconds())}}}
	proxy.SecurityContext.ReadOnlyRootFilesystem = new(true)

	pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers:                    []corev1.Container{proxy},
		ImagePullSecrets:              m.pod.Spec.ImagePullSecrets,
		Tolerations:                   m.pod.Spec.Tolerations,
		TerminationGracePeriodSeconds: m.pod.Spec.TerminationGracePeriodSeconds,
		// A mesh knows callers by their account. The proxy has no use for its token.
		ServiceAccountName:           m.pod.Spec.ServiceAccountName,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(splitterUser)), RunAsGroup: new(int64(splitterUser)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}}
	encoded, err := json.Marshal(pod)
	if err != nil {
		return nil, fmt.Errorf("encoding the splitter: %w", err)
	}
	pod.Annotations = map[string]string{annotationTemplate: fmt.Sprintf("%.10x", sha256.Sum256(encoded))}
	deployment := m.deployment(splitterName(m.rev), podset.Splitter, pod)
	deployment.Spec.Replicas = new(int32(splitterReplicas))
	deployment.Spec.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(splitterReplicas))
	return deployment, nil
}

// splitterDrain is how much longer the pods of a deleted splitter may take requests.
func (p *pass) splitterDrain() time.Duration { return drainOf(p.podsOf(podset.Splitter), p.now) }

// drainOf is how much longer pods whose workload has been deleted may take requests.
func drainOf(pods []*corev1.Pod, now time.Time) (left time.Duration) {
	for _, pod := range pods {
		switch {
		case cluster.Ended(pod):
		case pod.DeletionTimestamp == nil:
			left = max(left, drain)
		default:
			left = max(left, drainLeft(pod, now))
		}
	}
	return left
}
