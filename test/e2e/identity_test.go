//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/test/rig"
)

// standInSTS gives the bucket's keys for a token of the ServiceAccount, and returns its URL.
func (s *space) standInSTS(account string) string {
	return listen(s.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, rest, _ := strings.Cut(r.FormValue("WebIdentityToken"), ".")
		payload, _, _ := strings.Cut(rest, ".")
		claims, _ := base64.RawURLEncoding.DecodeString(payload)
		if !strings.Contains(string(claims), `"system:serviceaccount:`+s.ref.Namespace+":"+account+`"`) {
			http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>%s</AccessKeyId>
<SecretAccessKey>%s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, s3test.AccessKey, s3test.SecretKey)
	}))
}

// injectIdentity does for the namespace's Jobs what EKS's webhook does: it gives each pod a token and a role.
func (s *space) injectIdentity(sts string) {
	patch := fmt.Appendf(nil, `[
{"op": "add", "path": "/spec/volumes/-", "value": {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token", "audience": "sts"}}]}}},
{"op": "add", "path": "/spec/containers/0/volumeMounts/-", "value": {"name": "token", "mountPath": "/var/run/identity"}},
{"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "/var/run/identity/token"}},
{"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "AWS_ROLE_ARN", "value": "arn:aws:iam::000000000000:role/reader"}},
{"op": "add", "path": "/spec/containers/0/env/-", "value": {"name": "AWS_ENDPOINT_URL_STS", "value": %q}}]`, sts)
	s.mutatePods("{matchExpressions: [{key: slipway.dev/job, operator: Exists}]}", func(pod string) []byte {
		if strings.Contains(pod, `"volumeMounts"`) {
			return patch
		}
		return append([]byte(`[{"op": "add", "path": "/spec/volumes", "value": []},
{"op": "add", "path": "/spec/containers/0/volumeMounts", "value": []},`), patch[1:]...)
	})
}

// mutatePods has each new pod of the namespace that the selector finds take the JSON patch which is made for it.
func (s *space) mutatePods(selector string, patch func(pod string) []byte) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			s.t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: patch(string(review.Request.Object.Raw)), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(rig.Host())}, NotAfter: time.Now().Add(time.Hour)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	_ = server.Listener.Close()
	server.Listener = must(net.Listen("tcp", net.JoinHostPort(rig.Host(), "0")))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.StartTLS()
	s.t.Cleanup(server.Close)

	s.CreateGlobal(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %[1]s},
webhooks: [{name: pods.slipway.test, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %[2]q, caBundle: %[3]q},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}, objectSelector: %[4]s,
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}`,
		s.ref.Namespace, server.URL, base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})), selector)
}

func TestWorkloadIdentityPinsAndSeedsByJobs(t *testing.T) {
	s := newSpace(t)
	s.injectIdentity(s.standInSTS("reader"))
	h, _ := s.withStore()
	server := s3test.New(t, s3test.Options{})
	server.Put("iris/weights.json", rig.Weights(t, "first"))
	server.Put("iris/notes.txt", []byte("left out"))
	endpoint := expose(t, server.URL).endpoint
	for _, account := range []string{"reader", "stranger"} {
		h.create(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::000000000000:role/reader",
serving.kserve.io/s3-endpoint: %q, serving.kserve.io/s3-usehttps: "0"}}}`, account, endpoint)
	}
	model := `exclude: ["*.{txt,md}"], uri: ` + s3test.URI("iris")
	contains(t, h.run(1, "apply", "-f", h.file(service{model: model, spec: "serviceAccountName: stranger"})), "SourceDenied")

	reader := service{model: model, spec: "serviceAccountName: reader"}
	if status := h.deploy(reader, "first"); status.Models[0].Files != 1 {
		t.Errorf("models: %+v", status.Models)
	}
	// The same document in a new request is pinned anew.
	server.Put("iris/weights.json", rig.Weights(t, "second"))
	h.deploy(reader, "second")
	h.neverShows(s3test.SecretKey)

	// With init delivery a Job only probes the origin.
	h.outcome(0, "apply", "-f", h.file(service{model: model + ", delivery: init", spec: "serviceAccountName: reader\n  replicas: 0"}))
	contains(t, h.run(0, "logs", "iris", "--stage", "seed"), "made Job iris-probe-")
}
