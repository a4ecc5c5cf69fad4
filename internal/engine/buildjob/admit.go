package buildjob

import (
	"maps"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/slipway-ml/slipway/internal/dockerfile"
	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const otherwise = "or have the operator set it in build.job, or set kubernetes.allowPrivileged"

var (
	// harmless lists what may be set, since there is no end to the variables that make a program run another.
	harmless = regexp.MustCompile(`^((HTTPS?|NO)_PROXY|(https?|no)_proxy|AWS_(DEFAULT_)?REGION|AWS_STS_REGIONAL_ENDPOINTS|AZURE_(CLIENT|TENANT)_ID|` +
		`GOMAXPROCS|GOMEMLIMIT|GOGC|TZ|BUILDKIT_STEP_LOG_MAX_(SIZE|SPEED))$`)
	// reserved are the labels by which Slipway and the Job controller find their pods.
	reserved = regexp.MustCompile(`^((.*\.)?slipway\.dev/.*|batch\.kubernetes\.io/.*|app\.kubernetes\.io/managed-by|controller-uid|job-name)$`)
)

// admit refuses what the engine cannot do, and what would give a request more of the pod than its steps have.
func (e Engine) admit(b engine.Build) error {
	asked, operators := b.Steps.Job, e.Config.Build.Job.Value
	if e.Kind.Name == spec.EngineKaniko {
		if err := kanikoCan(b); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(asked.Labels)) {
		if reserved.MatchString(key) {
			return fault.Permanent(fault.Forbidden, "build.job.labels has %s, by which pods are told apart; remove it", key)
		}
	}
	if !e.confined() {
		return nil
	}
	for _, variable := range asked.Env {
		same := func(v corev1.EnvVar) bool { return equality.Semantic.DeepEqual(v, variable) }
		if !harmless.MatchString(variable.Name) && !slices.ContainsFunc(operators.Env, same) {
			return fault.Permanent(fault.Forbidden, "build.job.env sets %s for the engine %s itself, which has more rights than a step; "+
				"pass it to the steps in build.args, "+otherwise, variable.Name, e.Kind.Name)
		}
	}
	if operators.RuntimeClassName != "" && asked.RuntimeClassName != operators.RuntimeClassName {
		return fault.Permanent(fault.Forbidden, "build.job.runtimeClassName would take the engine %s out of the runtime %s; remove it, "+otherwise,
			e.Kind.Name, operators.RuntimeClassName)
	}
	return e.admitPlacement(asked)
}

// confined means that the pod has rights which the operator has not given to requests.
func (e Engine) confined() bool { return e.Kind.sandboxed && !e.Config.Kubernetes.AllowPrivileged }

func kanikoCan(b engine.Build) error {
	if b.Compression == spec.CompressionEstargz {
		return fault.Permanent(fault.Unsupported, "kaniko cannot write estargz; set build.compression to gzip, or build.engine to one with BuildKit")
	}
	s := b.Steps
	file, err := dockerfile.Parse(s.Name, []byte(s.Dockerfile), dockerfile.Options{Args: s.Args, Target: s.Target, Platform: b.Platform})
	if err != nil {
		return err
	}
	if line := file.MountFromLine(); line > 0 {
		return fault.Permanent(fault.Unsupported, "%s:%d has RUN --mount with from=, which kaniko would run without the mount; "+
			"use COPY --from, or set build.engine to one with BuildKit", s.Name, line)
	}
	return nil
}
