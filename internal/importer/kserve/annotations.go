package kserve

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/gitops"
	"github.com/slipway-ml/slipway/internal/importer/manifest"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// secretAnnotations name the Secret of a model. The first is KServe's default, and the second that of its Helm chart.
var secretAnnotations = []string{group + "/storageSecretName", group + "/secretName"}

func (s *service) annotation(key string) manifest.Field { return s.Get("metadata", "annotations", key) }

// setting returns the first of the annotations that there is: the component's own, else the service's, else the runtime's.
func (p *component) setting(keys ...string) manifest.Field {
	return firstAnnotation(keys, p.f, p.Get("metadata"), p.runtimeSpec)
}

func firstAnnotation(keys []string, holders ...manifest.Field) manifest.Field {
	for _, f := range holders {
		for _, key := range keys {
			if found := f.Get("annotations", key); found.Exists() {
				return found
			}
		}
	}
	return holders[0].Absent()
}

// exposure gives the service a route, as KServe does, unless it is for the cluster alone.
func (s *service) exposure() {
	s.whole.Route = &spec.Route{}
	for _, key := range []string{"networking.kserve.io/visibility", "networking.knative.dev/visibility", "serving.knative.dev/visibility"} {
		switch label := s.Get("metadata", "labels", key); {
		case label.Peek() != "cluster-local":
			label.NoEffectIf("a service has a route unless it is cluster-local", "exposed")
		case s.whole.Route == nil:
			label.NoEffect("another label says so too")
		default:
			label.Carry()
			s.whole.Route = nil
		}
	}
	if auth := s.annotation("security.opendatahub.io/enable-auth"); auth.Peek() == "true" {
		auth.Lose("Slipway does not check a model's callers, so the service gets no route; add one behind a gateway that does")
		s.whole.Route = nil
	}

	if stop, stopped := s.annotation(group+"/stop"), false; manifest.Take(stop, &stopped) && stopped {
		s.whole.Deploy = new(false)
	} else {
		stop.NoEffectIf("it is the default", "false")
	}
	if deadline := new(metav1.Duration); manifest.Take(s.annotation("serving.knative.dev/progress-deadline"), deadline) {
		s.whole.Rollout = &spec.Rollout{Timeout: deadline}
	}
	mode := s.annotation(group + "/deploymentMode")
	if !mode.NoEffectIf("Slipway always makes a Deployment", "RawDeployment", "Standard") {
		mode.Lose("Slipway makes a Deployment for each service, with neither Knative nor ModelMesh")
	}
	s.annotation("storage.kserve.io/readonly").NoEffectIf("models are always mounted read-only", "true")
}

func (p *component) metrics() {
	path, port := p.setting("prometheus.kserve.io/path"), p.setting("prometheus.kserve.io/port")
	if scrape := p.setting(group + "/enable-prometheus-scraping"); scrape.Peek() != "true" {
		for _, f := range []manifest.Field{scrape, path, port} {
			f.NoEffect("scraping is not turned on")
		}
	} else if p.Protocol != spec.ProtocolGRPC || port.Exists() {
		scrape.Carry()
		p.Metrics = &spec.Metrics{Path: path.Text()}
		manifest.Take(port, &p.Metrics.Port)
	}
}

// loseControls reports the labels and annotations that only KServe or Knative would act on.
func loseControls(f manifest.Field) {
	for _, marks := range []manifest.Field{f.Get("labels"), f.Get("annotations")} {
		for _, key := range marks.Keys() {
			if inDomain(key, "kserve.io", "knative.dev", formerGroup) {
				marks.Get(key).LoseRest("only KServe or Knative acts on it")
			}
		}
	}
}

func inDomain(key string, domains ...string) bool {
	prefix, _, qualified := strings.Cut(key, "/")
	return qualified && slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
}

// forPods lays a component's own labels or annotations over the service's, which KServe hands down to pods.
// It leaves out those of the tools that applied the object.
func forPods(services, own map[string]string) map[string]string {
	kept := map[string]string{}
	for key, value := range services {
		if !inDomain(key, gitops.Domains()...) {
			kept[key] = value
		}
	}
	maps.Copy(kept, own)
	return kept
}

// rollout returns the spec's own, which it makes if there is none.
func rollout(s *spec.ServiceSpec) *spec.Rollout {
	s.Rollout = cmp.Or(s.Rollout, &spec.Rollout{})
	return s.Rollout
}
