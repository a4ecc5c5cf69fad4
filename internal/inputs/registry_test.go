package inputs_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/random"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/inputs"
	"github.com/slipway-ml/slipway/internal/registry"
	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// registryFixture is a private registry, and an API server that holds Secrets and ServiceAccounts.
type registryFixture struct {
	*testing.T
	cfg     config.Config
	private *rt.Registry
	objects sync.Map
}

func newRegistryFixture(t *testing.T) *registryFixture {
	f := &registryFixture{T: t, cfg: config.Default(), private: rt.Start(t)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		object, ok := f.objects.Load(r.URL.Path)
		if strings.HasSuffix(r.URL.Path, "/secrets") {
			object, ok = f.list(r.URL.Path, strings.TrimPrefix(r.URL.Query().Get("fieldSelector"), "type=")), true
		}
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(rt.Must(json.Marshal(object)))
	}))
	t.Cleanup(server.Close)
	f.cfg.Target, f.cfg.Registry.Address, f.cfg.Sources.AllowAddresses = config.TargetKubernetes, "platform.test", []string{"127.0.0.1"}
	f.cfg.Kubernetes.Kubeconfig = f.write("kubeconfig", `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+server.URL+`"}}]}`)
	// The process's own login, which only the local target may use.
	t.Setenv("DOCKER_CONFIG", filepath.Dir(f.write("config.json", `{"auths": `+f.entry(f.private.Config.Password)+`}`)))
	return f
}

func (f *registryFixture) list(path, kind string) corev1.SecretList {
	list := corev1.SecretList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}, Items: []corev1.Secret{}}
	for at, object := range f.objects.Range {
		if secret, ok := object.(corev1.Secret); ok && at == path+"/"+secret.Name && string(secret.Type) == kind {
			list.Items = append(list.Items, secret)
		}
	}
	return list
}

func (f *registryFixture) write(name, content string) string {
	path := filepath.Join(f.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		f.Fatal(err)
	}
	return path
}

func (f *registryFixture) entry(password string) string {
	return fmt.Sprintf(`{%q: {"username": %q, "password": %q}}`, f.private.Config.Address, f.private.Config.Username, password)
}

func (f *registryFixture) secret(name string, kind corev1.SecretType, key, value string) {
	f.objects.Store("/api/v1/namespaces/a/secrets/"+name, corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: name},
		Type: kind, Data: map[string][]byte{key: []byte(value)},
	})
}

func (f *registryFixture) login(name, password string) {
	f.secret(name, corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths": `+f.entry(password)+`}`)
}

func (f *registryFixture) account(name string, secrets ...string) {
	account := corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}}
	for _, secret := range secrets {
		account.ImagePullSecrets = append(account.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	f.objects.Store("/api/v1/namespaces/a/serviceaccounts/"+name, account)
}

func revisionOf(namespace string, s spec.ServiceSpec) *revision.Revision {
	return &revision.Revision{Ref: events.ModelService(namespace, "app"), Document: spec.ModelService{Spec: s}}
}

func TestPullSecretsOpenAPrivateRegistry(t *testing.T) {
	f := newRegistryFixture(t)
	ref := f.private.Push(t, "team/base:v1", rt.Must(random.Image(64, 1)))
	in := rt.Must(inputs.ForModels(f.cfg))
	read := func(namespace string, s spec.ServiceSpec) error {
		_, err := rt.Must(in.RegistryFor(t.Context(), revisionOf(namespace, s))).Digest(t.Context(), namespace, ref)
		return err
	}
	rt.WantFault(t, read("a", spec.ServiceSpec{}), fault.KindPermanent, fault.RegistryDenied, "imagePullSecrets")

	f.login("good", f.private.Config.Password)
	f.secret("legacy", corev1.SecretTypeDockercfg, corev1.DockerConfigKey, f.entry(f.private.Config.Password))
	f.secret("broken", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, "{")
	f.account("reader", "absent", "broken", "legacy")
	template := []byte(`{"spec": {"imagePullSecrets": [{"name": "good"}]}}`)
	for _, s := range []spec.ServiceSpec{{ServiceAccountName: "reader"}, {PodTemplate: template}} {
		if err := read("a", s); err != nil {
			t.Error(err)
		}
		rt.WantFault(t, read("b", s), fault.KindPermanent, fault.RegistryDenied)
	}
	f.account("default", "good")
	if err := read("a", spec.ServiceSpec{}); err != nil {
		t.Error(err)
	}
	f.login("good", "changed")
	rt.WantFault(t, read("a", spec.ServiceSpec{}), fault.KindPermanent, fault.RegistryDenied)

	f.cfg.Target = config.TargetLocal
	in = rt.Must(inputs.ForModels(f.cfg))
	if err := read("b", spec.ServiceSpec{}); err != nil {
		t.Errorf("on the local target: %v", err)
	}
}

func TestPushSecret(t *testing.T) {
	f := newRegistryFixture(t)
	in := rt.Must(inputs.ForModels(f.cfg))
	repository := f.private.Config.Address + "/team/app"
	open := func(repository, secret string) (*registry.Client, error) {
		return in.RegistryFor(t.Context(), revisionOf("a", spec.ServiceSpec{Build: &spec.Build{Push: &spec.Push{Repository: repository, Secret: secret}}}))
	}
	f.login("pusher", f.private.Config.Password)
	f.login("puller", "read-only")
	f.account("default", "puller")
	if _, err := rt.Must(open(repository, "pusher")).Push(t.Context(), repository, rt.Must(random.Image(64, 1)), registry.PushOptions{}); err != nil {
		t.Error(err)
	}

	f.secret("opaque", corev1.SecretTypeOpaque, corev1.DockerConfigJsonKey, `{"auths": `+f.entry("hunter2")+`}`)
	f.secret("broken", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, "{")
	f.secret("helped", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"credsStore": "desktop"}`)
	for secret, want := range map[string]string{
		"absent": "has no Secret absent", "opaque": "the type Opaque, not kubernetes.io/dockerconfigjson", "broken": "malformed", "helped": "no login for " + repository,
	} {
		_, err := open(repository, secret)
		rt.WantFault(t, err, fault.KindPermanent, fault.CredentialsNotFound, "build.push.secret", want, "kubectl create secret docker-registry")
	}

	_, err := open("platform.test/b/app", "pusher")
	rt.WantFault(t, err, fault.KindPermanent, fault.Forbidden, "platform.test/a/NAME")
	if _, err := open("platform.test/a/other", "pusher"); err != nil {
		t.Errorf("within the namespace's prefix: %v", err)
	}
}
