package cluster_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/policy"
)

func TestEveryFieldIsHeldToTheBaselineButForListedHostPaths(t *testing.T) {
	const unconfined = `{container.apparmor.security.beta.kubernetes.io/c: unconfined}`
	for text, says := range map[string]string{
		`volumes: [{name: v, hostPath: {path: /cache}}]`:                                               "",
		`podTemplate: {spec: {volumes: [{name: v, hostPath: {path: /cache}}]}}`:                        "",
		`sidecars: [{name: c, securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}]`:            "",
		`volumes: [{name: v, hostPath: {path: /cache/link}}]`:                                          "policy.hostPaths",
		`podTemplate: {spec: {volumes: [{name: v, hostPath: {type: Directory}}]}}`:                     "policy.hostPaths",
		`podTemplate: {spec: {hostPID: true, volumes: [{name: v, hostPath: {path: /cache}}]}}`:         "hostPID",
		`podTemplate: {spec: {securityContext: {seccompProfile: {type: Unconfined}}}}`:                 "seccomp",
		`podTemplate: {spec: {securityContext: {sysctls: [{name: kernel.msgmax, value: "1"}]}}}`:       "sysctl",
		`podTemplate: {spec: {securityContext: {seLinuxOptions: {type: spc_t}}}}`:                      "seLinux",
		`podTemplate: {spec: {securityContext: {windowsOptions: {hostProcess: true}}}}`:                "hostProcess",
		`podTemplate: {spec: {ephemeralContainers: [{name: c, securityContext: {privileged: true}}]}}`: "privileged",
		`podTemplate: {metadata: {annotations: ` + unconfined + `}}`:                                   "AppArmor",
		`build: {job: {annotations: ` + unconfined + `}}`:                                              "spec.build.job",
		`sidecars: [{name: c, securityContext: {procMount: Unmasked}}]`:                                "procMount",
		`sidecars: [{name: c, readinessProbe: {httpGet: {host: node.test, port: 80}}}]`:                "probe",
	} {
		doc := document("team-a", "")
		if err := yaml.UnmarshalStrict([]byte(text), &doc.Spec); err != nil {
			t.Fatal(err)
		}
		if err := cluster.Admit(config.Kubernetes{}, policy.HostPaths{"/cache"}, doc); says != "" {
			wantFault(t, err, fault.KindPermanent, fault.Forbidden, says, "kubernetes.allowPrivileged")
		} else if err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
