package inputs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func TestAzuresIdentityIsForAzuresHostsAlone(t *testing.T) {
	for uri, want := range map[string]string{
		"https://acct.blob.core.windows.net/c/m": azureIdentity, "https://ACCT.BLOB.core.chinacloudapi.cn/c": azureIdentity,
		"https://acct.blob.example.com/c/m": "", "https://acct.blob.core.windows.net.example.com/c": "",
	} {
		if got := identityAnnotation(uri); got != want {
			t.Errorf("%s takes the annotation %q", uri, got)
		}
	}
}

// withSecrets stands in for an API server that has Secrets, by NAMESPACE/NAME, and no ServiceAccount.
func withSecrets(t *testing.T, secrets map[string]map[string]string) *cluster.Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		vars, ok := secrets[strings.Replace(strings.TrimPrefix(r.URL.Path, "/api/v1/namespaces/"), "/secrets/", "/", 1)]
		if !ok {
			http.NotFound(w, r)
			return
		}
		secret := corev1.Secret{Data: map[string][]byte{}}
		secret.APIVersion, secret.Kind, secret.Name = "v1", "Secret", path.Base(r.URL.Path)
		for name, value := range vars {
			secret.Data[name] = []byte(value)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(secret)
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: %q}}]\n", server.URL)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := cluster.Open(config.Kubernetes{Kubeconfig: file})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWhoseTokenGoesToWhichYatai(t *testing.T) {
	const uri = "yatai://bentos/iris:v1"
	in := &Inputs{cfg: config.Config{Yatai: config.Yatai{Endpoint: "https://ours", Organization: "acme", Token: "operator"}}}
	check := func(namespace, secret, want string) {
		t.Helper()
		access, err := in.Access(t.Context(), namespace, "", secret, uri)
		if err != nil {
			t.Fatal(err)
		}
		as, err := in.credentials(t.Context(), namespace, access)
		got := strings.Join([]string{as.Get("YATAI_ENDPOINT"), as.Get("YATAI_ORGANIZATION"), as.Get("YATAI_API_TOKEN")}, " ")
		if got != want || err != nil || access.Settings["YATAI_API_TOKEN"] != "" {
			t.Errorf("%s/%s gets %q by %+v (error: %v), want %q", namespace, secret, got, access, err, want)
		}
	}
	for _, name := range []string{"YATAI_ENDPOINT", "YATAI_ORGANIZATION", "YATAI_API_TOKEN"} {
		t.Setenv(name, "")
	}
	check("a", "", "https://ours acme operator")
	t.Setenv("YATAI_ENDPOINT", "https://theirs")
	check("a", "", "https://theirs  ")
	t.Setenv("YATAI_ENDPOINT", "https://ours/")
	t.Setenv("YATAI_API_TOKEN", "user")
	check("a", "", "https://ours/ acme user")

	in.Cluster = withSecrets(t, map[string]map[string]string{
		"a/yatai-api-token": {"YATAI_API_TOKEN": "shared"},
		"a/own":             {"YATAI_API_TOKEN": "own", "YATAI_ORGANIZATION": "team"},
		"a/elsewhere":       {"YATAI_ENDPOINT": "https://theirs"},
		"a/bucket":          {"AWS_ACCESS_KEY_ID": "key"},
	})
	check("a", "", "https://ours acme shared")
	check("a", "bucket", "https://ours acme shared")
	check("a", "own", "https://ours team own")
	check("a", "elsewhere", "https://theirs  ")
	check("b", "", "https://ours acme ")
	_, err := in.Access(t.Context(), "a", "", "typo", uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.CredentialsNotFound, "no Secret typo")
}
