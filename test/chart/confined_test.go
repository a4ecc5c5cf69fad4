//go:build e2e

package chart

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestAConfinedInstallationWithTenants(t *testing.T) {
	in := prepareConfined(t)
	in.install(`tenants: {team: {namespaces: [` + in.team + `]}, other: {}}`)
	in.exec("check")
	in.deployOverNATS("setosa")

	t.Run("another team's message id costs it nothing", func(t *testing.T) {
		in := in.within(t)
		id := nats.Header{jetstream.MsgIDHeader: {"nightly"}}
		ref := events.ModelService(in.team, "iris")
		send(in.natsUser("other"), events.ModelService("other", "iris"), "{}", id)
		scale := must(json.Marshal(must(events.New("test", ref, events.RequestScaled, map[string]int{"replicas": 0}))))
		must(in.natsUser("team").RequestMsg(&nats.Msg{Subject: ref.Subject(events.RequestScaled), Data: scale, Header: id}, time.Minute))
		in.AwaitPhase("iris", api.PhaseStopped, "-n", in.team)
	})

	t.Run("the cluster's roles give their like", func(t *testing.T) {
		in := in.within(t)
		for role, code := range map[string]int{"view": 2, "edit": 0, "admin": 0} {
			in.teamKubectl("create", "serviceaccount", role)
			in.teamKubectl("create", "rolebinding", role, "--clusterrole", role, "--serviceaccount", in.team+":"+role)
			user := rig.CLI{T: t, Server: in.Server, Token: strings.TrimSpace(in.teamKubectl("create", "token", role))}
			user.Exits(0, "logs", "iris", "--stage", "plan", "-n", in.team)
			user.Exits(code, "stop", "iris", "-n", in.team)
			user.Exits(2, "list", "-n", "default")
		}
	})

	t.Run("etcd wants a certificate", func(t *testing.T) {
		in := in.within(t)
		url := "https://" + net.JoinHostPort(in.kubectl("get", "pod", "slipway-etcd-0", "-o", "jsonpath={.status.podIP}"), "2379") + "/version"
		for secret, want := range map[string]bool{"": false, "slipway-nats": false, "slipway-etcd": true} {
			config := in.trusting("slipway-etcd")
			if secret != "" {
				pair := must(tls.X509KeyPair([]byte(in.secret(secret, "tls.crt")), []byte(in.secret(secret, "tls.key"))))
				config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
			}
			if code, err := get(config, url, ""); (code == http.StatusOK) != want {
				t.Errorf("with the certificate of %q: %d, %v", secret, code, err)
			}
		}
	})

	t.Run("the processes' own rights suffice to attach a model", func(t *testing.T) {
		cli := rig.CLI{T: t, Server: in.Server, Token: in.Token}
		rig.WriteFile(t, in.example+"/model/weights.json", rig.Weights(t, "attached"))
		cli.Exits(0, "apply", "-n", in.team, "-f", rig.WriteFile(t, in.example+"/host.yaml", `
{apiVersion: slipway.dev/v1, kind: ModelService, metadata: {name: host}, spec: {
  build: {context: ./build, base: scratch}, command: [/app/server], multiModel: {protocol: v2}}}
---
{apiVersion: slipway.dev/v1, kind: AttachedModel, metadata: {name: guest}, spec: {service: host, memory: 1Mi, model: {uri: ./model}}}
`))
		if got, err := rig.Infer("http://"+in.teamKubectl("get", "service", "host", "-o", "jsonpath={.spec.clusterIP}")+"/v2/models/guest/infer", ""); got != "attached" {
			t.Errorf("it predicts %q (error: %v)", got, err)
		}
		cli.Exits(0, "delete", "host", "--cascade", "-n", in.team)
	})

	in.Exits(0, "delete", "iris", "-n", in.team)
}

// trusting takes the authority in one of the release's Secrets. Every generated certificate names localhost.
func (in *installation) trusting(secret string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(in.secret(secret, "ca.crt")))
	return &tls.Config{RootCAs: roots, ServerName: "localhost"}
}

func get(config *tls.Config, url, token string) (code int, err error) {
	req := must(http.NewRequest(http.MethodGet, url, nil))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := (&http.Client{Timeout: time.Minute, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

// natsUser connects with what a tenant's Secret holds, but to the Service's address, since this machine does not know its name.
func (in *installation) natsUser(tenant string) (conn *nats.Conn) {
	in.t.Helper()
	secret := "slipway-nats-user-" + tenant
	config := in.trusting(secret)
	config.ServerName, _, _ = strings.Cut(strings.TrimPrefix(in.secret(secret, "url"), "tls://"), ":")
	address, login := in.kubectl("get", "service", "slipway-nats", "-o", "jsonpath={.spec.clusterIP}"), nats.UserInfo(in.secret(secret, "username"), in.secret(secret, "password"))
	eventually(in.t, "NATS to take "+tenant, func() (err error) {
		conn, err = nats.Connect("tls://"+address, login, nats.Secure(config))
		return err
	})
	in.t.Cleanup(conn.Close)
	return conn
}

// deployOverNATS has the tenant "team" deploy the example with weights that give the answer.
func (in *installation) deployOverNATS(answer string) {
	t := in.t
	t.Helper()
	rig.WriteFile(t, in.example+"/model/weights.json", rig.Weights(t, answer))
	document := json.RawMessage(in.Exits(0, "upload", "-f", in.document("./model"), "-o", "json").Stdout)
	request := must(events.New("test", events.ModelService(in.team, "iris"), events.RequestCreated, document))
	publisher := events.NewPublisher(in.natsUser("team"))
	// A repeat is safe, and is what a client does while NATS elects a leader.
	eventually(t, "the request's outcome", func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		outcome, err := publisher.Request(ctx, request)
		if err == nil && outcome.Type() != events.ServiceReady.Type() {
			t.Fatalf("the outcome is %s", outcome)
		}
		return err
	})
	in.answers(answer)
}
