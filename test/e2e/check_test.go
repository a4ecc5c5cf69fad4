//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/check"
	"github.com/slipway-ml/slipway/internal/check/checktest"
	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

// checked runs the command, and wants the exit code that its lines call for.
func checked(cli rig.CLI, args ...string) checktest.Report {
	cli.T.Helper()
	result := cli.Run(append([]string{"check", "-o", "json"}, args...)...)
	if failed := strings.Contains(result.Stdout, `"result":"failed"`); result.Code > 1 || failed != (result.Code == 1) {
		cli.T.Fatal(result)
	}
	return rig.Decode[checktest.Report](cli.T, result.Stdout)
}

func awaitCheck(cli rig.CLI, name string, result api.CheckResult, words ...string) {
	cli.T.Helper()
	testkit.Eventually(cli.T, name, func() error { return checked(cli).Has(name, result, words...) })
}

// checker returns a way to check the cluster by given settings, with no process running.
func (s *space) checker() func(namespace, settings string) checktest.Report {
	base := config.Default()
	base.Target, base.Kubernetes.Kubeconfig = config.TargetKubernetes, os.Getenv("E2E_KUBECONFIG")
	base.NATS, base.Etcd = testkit.NATS(s.t), testkit.Etcd(s.t)
	base.Registry = config.Registry{Address: os.Getenv("E2E_REGISTRY"), PlainHTTP: true}
	return func(namespace, settings string) checktest.Report {
		file := rig.WriteFile(s.t, filepath.Join(s.t.TempDir(), "config.yaml"), strings.ReplaceAll(settings, "NS", s.ref.Namespace))
		return check.Direct(s.t.Context(), must(config.Load(file, base)), namespace)
	}
}

func (s *space) login(namespace, name, host string) {
	s.Create(namespace, `{apiVersion: v1, kind: Secret, metadata: {name: %s}, type: kubernetes.io/dockerconfigjson,
stringData: {.dockerconfigjson: '{"auths": {%q: {"username": "team", "password": "hunter2"}}}'}}`, name, host)
}

func TestCheckFindsWhatTheClusterLacks(t *testing.T) {
	s := newSpace(t)
	namespace, other, run := s.ref.Namespace, s.Namespace(), s.checker()
	const (
		byIngress = `kubernetes: {store: {storageClass: NS}, ingressClass: NS, registrySecret: NS, route: {shared: {service: gateway, namespace: NS, port: 81}}}`
		byGateway = `{kubernetes: {store: {claim: weights}, route: {gateway: web}}, scope: {namespaces: [NS]}}`
	)
	run(namespace+"-not", "").Want(t, "namespace", api.CheckFailed, "kubectl create namespace")
	run("kube-system", "").Want(t, "namespace", api.CheckFailed, "reserved")
	testkit.Eventually(t, "the namespace", func() error { return run(namespace, "").Has("namespace", api.CheckOK) })
	report := run(namespace, byIngress)
	report.Want(t, "storage", api.CheckFailed, "no StorageClass", "kubectl get storageclass")
	report.Want(t, "ingress-class", api.CheckFailed, "no IngressClass", "kubernetes.ingressClass")
	report.Want(t, "shared-gateway", api.CheckFailed, "/gateway does not exist")
	report.Want(t, "namespace", api.CheckFailed, "kubectl create secret docker-registry -n "+namespace)
	report = run("", byGateway)
	report.Want(t, "storage", api.CheckFailed, namespace+"/weights", "does not exist")
	report.Want(t, "gateway", api.CheckFailed, namespace+"/web does not exist")
	report.Want(t, "scope", api.CheckFailed, "slipway-scope does not exist")
	run(other, byGateway).Want(t, "namespace", api.CheckFailed, "add it to scope.namespaces")

	s.CreateGlobal(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: nfs.csi.k8s.io}`, namespace)
	s.CreateGlobal(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s-disk}, provisioner: ebs.csi.aws.com}`, namespace)
	s.traefikClass()
	s.claim("weights")
	s.gatewayRoute()
	s.create(`{apiVersion: v1, kind: Service, metadata: {name: gateway}, spec: {ports: [{port: 80}]}}`)
	s.kubectl(0, `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: idle},
spec: {gatewayClassName: none, listeners: [{name: web, protocol: HTTP, port: 80}]}}`, "create", "-f", "-")
	s.create(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: slipway-scope},
spec: {holderIdentity: rival, leaseDurationSeconds: 600, renewTime: "2020-01-01T00:00:00.000000Z"}}`)
	s.login(namespace, namespace, os.Getenv("E2E_REGISTRY"))
	s.login(namespace, "elsewhere", "registry.example.com")
	report = run(namespace, byIngress)
	report.Want(t, "storage", api.CheckOK, "nfs.csi.k8s.io")
	report.Want(t, "ingress-class", api.CheckOK, "traefik")
	report.Want(t, "shared-gateway", api.CheckFailed, "no port 81")
	report.Want(t, "namespace", api.CheckOK)
	report.Want(t, "isolation", api.CheckOK)
	report.Want(t, "scope", api.CheckFailed, `"rival"`, "keeps out")
	report = run("", byGateway)
	report.Want(t, "storage", api.CheckWarning, "Pending")
	report.Want(t, "scope", api.CheckFailed, `"rival" holds`)
	testkit.Eventually(t, "the Gateway", func() error { return run("", byGateway).Has("gateway", api.CheckOK) })
	report = run(namespace, `{scope: {namespaces: [NS], installation: rival},
kubernetes: {store: {storageClass: NS-disk}, registrySecret: elsewhere, route: {gateway: NS/idle, shared: {service: gateway, namespace: NS}}}}`)
	report.Want(t, "storage", api.CheckFailed, "nodes cannot share")
	report.Want(t, "gateway", api.CheckFailed, "not Accepted", "running controller")
	report.Want(t, "shared-gateway", api.CheckOK)
	report.Want(t, "namespace", api.CheckFailed, "with a login for the registry")
	report.Want(t, "scope", api.CheckFailed, "has not been renewed")

	s.login(other, namespace, os.Getenv("E2E_REGISTRY"))
	report = run("", byIngress)
	if report.Want(t, "isolation", api.CheckWarning, "not isolated", namespace, other); strings.Contains(report.String(), "hunter2") {
		t.Errorf("a password shows in:\n%s", report)
	}
}

func TestCheckHasANodePull(t *testing.T) {
	s := newSpace(t)
	s.restrict()
	platform := s.Namespace()
	s.login(platform, "pull", os.Getenv("E2E_REGISTRY"))
	h := s.serve("registrySecret: pull, copySecrets: [pull], namespace: " + platform)
	report := checked(h.CLI, "-n", s.ref.Namespace)
	for _, name := range []string{"node-pull", "namespace", "init-image"} {
		report.Want(t, name, api.CheckOK)
	}
	report.Want(t, "permissions", api.CheckOK, "[planner builder seeder deployer]")
	report.Want(t, "isolation", api.CheckWarning, "kubernetes.copySecrets")
	if s.has(cluster.Secrets, "pull") {
		t.Error("the copy of the Secret is left")
	}

	run := s.checker()
	// Slipway reaches the registry, and the nodes do not by the name that they are given.
	report = run(s.ref.Namespace, `{registry: {pullAddress: "127.0.0.1:1"}, kubernetes: {initImage: "127.0.0.1:1/busybox:latest"}}`)
	report.Want(t, "init-image", api.CheckOK)
	report.Want(t, "node-pull", api.CheckFailed, "cannot be pulled", "registry.pullAddress")
	run(s.ref.Namespace, fmt.Sprintf(`kubernetes: {initImage: %q}`, busybox())).Want(t, "node-pull", api.CheckFailed, "slipway as its entrypoint")
	run("", fmt.Sprintf(`kubernetes: {initImage: %q, platform: linux/s390x}`, busybox())).Want(t, "init-image", api.CheckFailed, "linux/s390x")
	s.awaitEmpty()
}

func TestCheckNamesARightThatIsMissing(t *testing.T) {
	s := newSpace(t)
	h := s.confined(s.Namespace(), "route: {dialect: traefik}, store: {storageClass: nfs}")
	awaitCheck(h.CLI, "scope", api.CheckOK, s.ref.Namespace)
	report := checked(h.CLI)
	report.Want(t, "permissions", api.CheckOK, "[planner builder deployer]")
	report.Want(t, "permissions", api.CheckWarning, "[seeder]", "get storageclasses.storage.k8s.io nfs")
	report.Want(t, "storage", api.CheckSkipped, "may not read")

	roles := cluster.In[rbacv1.Role](s.cluster, rbacv1.SchemeGroupVersion.WithResource("roles"), s.ref.Namespace)
	role := must(roles.Get(t.Context(), "slipway"))
	role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
		return r.Resources[0] == "httproutes" && r.Verbs[0] == "patch" || r.Resources[0] == "pods/log"
	})
	must(roles.Update(t.Context(), role))
	awaitCheck(h.CLI, "permissions", api.CheckFailed, "[deployer]", "patch httproutes.gateway.networking.k8s.io in "+s.ref.Namespace, "ServiceAccount")
	report = checked(h.CLI)
	report.Want(t, "permissions", api.CheckFailed, "[planner seeder]", "may not get pods/log in")
	report.Want(t, "permissions", api.CheckOK, "[builder]")
}

func TestCheckTriesTheWebhook(t *testing.T) {
	s := newSpace(t)
	h, run, other := s.serveResources(true), s.checker(), s.Namespace()
	awaitCheck(h.CLI, "webhook", api.CheckOK, "refused an invalid")
	checked(h.CLI).Want(t, "custom-resources", api.CheckOK)

	const settings = `customResources: {enabled: true, webhook: {listen: ":1", configuration: %s}}`
	s.CreateGlobal(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
rules: [{apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get]}]}`, other)
	s.CreateGlobal(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}, subjects: [{kind: ServiceAccount, name: slipway, namespace: %[1]s}]}`, other)
	asReader := fmt.Sprintf("{kubernetes: {kubeconfig: %q}, "+settings+"}", s.kubeconfigIn(other), "NS")
	testkit.Eventually(t, "the certificate", func() error {
		return run(s.ref.Namespace, asReader).Has("webhook", api.CheckOK, "matches its caBundle")
	})
	run(other, fmt.Sprintf(settings, "NS")).Want(t, "webhook", api.CheckFailed, "took an invalid ModelService", "selectors")
	run(other, fmt.Sprintf(settings, "NS-not")).Want(t, "webhook", api.CheckFailed, "does not exist")

	h.Stop()
	run(s.ref.Namespace, fmt.Sprintf(settings, "NS")).Want(t, "webhook", api.CheckFailed, "failed calling webhook", "firewall")
	run(s.ref.Namespace, asReader).Want(t, "webhook", api.CheckFailed, "does not answer with a certificate")
}

func TestTheAPIChecksWithNATSAndEtcdDown(t *testing.T) {
	t.Parallel()
	bus := must(embedded.StartNATS("127.0.0.1:0", t.TempDir(), ""))
	t.Cleanup(bus.Close)
	etcd := must(embedded.StartEtcd(t.Context(), "http://127.0.0.1:0", t.TempDir()))
	t.Cleanup(etcd.Close)
	listen := rig.FreeAddress(t)
	cli := rig.CLI{T: t, Server: "http://" + listen, Token: "token"}
	rig.Start(t, []string{"SLIPWAY_REGISTRY_PLAIN_HTTP=true"}, "serve", "planner", "--token", cli.Token, "--listen", listen,
		"--nats", "nats://"+bus.Addr(), "--etcd", etcd.Addr(), "--registry", os.Getenv("E2E_REGISTRY"), "--dir", t.TempDir())
	testkit.Eventually(t, "the planner", func() error {
		if result := cli.Run("list"); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})

	etcd.Close()
	report := checked(cli)
	report.Want(t, "etcd", api.CheckFailed, "[planner]", "does not answer")
	report.Want(t, "stream", api.CheckOK)
	bus.Close()
	report = checked(cli)
	report.Want(t, "bus", api.CheckFailed, "does not answer")
	report.Want(t, "registry", api.CheckSkipped, "[builder seeder]")
}
