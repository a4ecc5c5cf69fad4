package system

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

const ownerToken, readerToken, strangerToken = "token-of-the-owner", "token-of-the-reader", "token-of-the-stranger"

func tokensFile(t *testing.T) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "tokens.yaml"), fmt.Sprintf(`tokens:
- {name: owner, token: %s, namespaces: [default]}
- {name: reader, sha256: %x, namespaces: [default], readOnly: true}
- {name: stranger, token: %s, namespaces: [team-b]}
`, ownerToken, sha256.Sum256([]byte(readerToken)), strangerToken))
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in: %s", word, text)
		}
	}
}

func TestTenantsAreKeptApart(t *testing.T) {
	t.Parallel()
	tokens := tokensFile(t)
	y := newYardWith(t, map[string]string{"SLIPWAY_API_TOKENS_FILE": tokens})
	owner, stranger := y.As(ownerToken), y.As(strangerToken)
	doc := y.doc("iris", "setosa")
	owner.Exits(0, "apply", "-f", y.file(doc))

	t.Run("on every route", func(t *testing.T) {
		addressed := doc
		addressed.Metadata.Namespace = "default"
		rig.Boundary{Admin: y.CLI, Document: addressed, Stranger: strangerToken, Reader: readerToken, Owner: ownerToken}.Check(t)
		mentions(t, owner.Exits(0, "list", "-A").Stdout, "iris")
		mentions(t, stranger.Exits(2, "status", "iris").Stderr, `"stranger" is only for team-b`)
		mentions(t, y.As(readerToken).Exits(2, "delete", "iris").Stderr, "read-only")
	})

	t.Run("by where an event ends up", func(t *testing.T) {
		// It names no namespace, and has an id whose reuse the owner would be told of.
		owner.Call("POST /v1/events", cloudEvent(t, "taken", events.RequestCreated, doc))
		if answer := stranger.Call("POST /v1/events", cloudEvent(t, "taken", events.RequestCreated, y.doc("iris", "other"))); answer.Code != http.StatusForbidden {
			t.Errorf("an event for the default namespace got %s", answer)
		}
	})

	t.Run("in their uploads", func(t *testing.T) {
		blobs := toJSON(t, api.Blobs{Digests: []string{strings.TrimPrefix(doc.Spec.Build.Context, "upload://")}})
		for namespace, missing := range map[string]int{"default": 0, "team-b": 1} {
			if got := rig.Decode[api.Blobs](t, y.Call("POST /v1/namespaces/"+namespace+"/uploads/missing", blobs).Body); len(got.Digests) != missing {
				t.Errorf("%s lacks %v", namespace, got.Digests)
			}
		}
		if status := stranger.Outcome(1, "apply", "-n", "team-b", "-f", y.file(doc)); status.Reason != fault.SourceNotFound {
			t.Errorf("another's upload, named by its digest, ended in %+v", status)
		}
		for _, namespace := range []string{"slipway-system", "kube-system"} {
			mentions(t, y.Exits(2, "upload", "-n", namespace, "-f", filepath.Join(rig.Example(t), "service.yaml")).Stderr, namespace, "use another")
		}
	})

	t.Run("in what was built and stored", func(t *testing.T) {
		stranger.Exits(0, "upload", "-n", "team-b", "-f", filepath.Join(rig.Example(t), "service.yaml"))
		same := y.doc("iris", "setosa")
		same.Spec.Models[0].Digest, same.Spec.Deploy = y.Status("iris").Models[0].Digest, new(false)
		before, _ := y.origin.Downloads(weightsPath("setosa"))
		status := stranger.Outcome(0, "apply", "-n", "team-b", "-f", y.file(same))
		after, _ := y.origin.Downloads(weightsPath("setosa"))
		if after == before || status.Stages[events.StageSeed].Cached || status.Stages[events.StageBuild].Cached || !strings.Contains(status.Image, "/team-b/") {
			t.Errorf("the same inputs were served from another namespace's work: %+v", status)
		}
	})

	t.Run("and each revision says who asked", func(t *testing.T) {
		bus := y.bus()
		bus.publish(&nats.Msg{Subject: events.ModelService("default", "iris").Subject(events.RequestCreated), Data: toJSON(t, object{
			"specversion": "1.0", "id": "claimed", "source": "owner", "type": events.RequestCreated.Type(), "data": y.doc("iris", "second"),
			"via": "token", "requestedby": "owner",
		})})
		bus.ends("claimed", events.ServiceReady)
		y.Exits(0, "rollback", "iris")
		var got []api.Requester
		for _, status := range y.history("iris") {
			got = append(got, status.RequestedBy)
		}
		if want := "[{owner token} {owner nats} {admin token}]"; fmt.Sprint(got) != want {
			t.Errorf("the revisions were asked for by %v, want %s", got, want)
		}
		mentions(t, y.Exits(0, "history", "iris").Stdout, "token:owner", "nats:owner", "token:admin")
		mentions(t, y.Exits(0, "status", "iris").Stdout, "token:admin")
	})

	t.Run("until a token is withdrawn", func(t *testing.T) {
		rig.WriteFile(t, tokens, "tokens: []")
		testkit.Eventually(t, "the token to be refused", func() error {
			if answer := owner.Call("GET /v1/info", nil); answer.Code != http.StatusUnauthorized {
				return fmt.Errorf("%s", answer)
			}
			return nil
		})
		if log, err := os.ReadFile(filepath.Join(y.Dir, "logs", "planner.log")); err != nil || regexp.MustCompile(`token-of|no-such-token`).Match(log) {
			t.Errorf("the planner's log (%v) has a token:\n%s", err, log)
		}
	})
}

// privateCertificate returns the files of one for 127.0.0.1 that is its own authority.
func privateCertificate(t *testing.T) (certFile, keyFile string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(kind string, der []byte) string {
		return rig.WriteFile(t, filepath.Join(t.TempDir(), "tls.pem"), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", key)
}

func TestAPlannerWithTLSAndOnlyScopedTokensLimitsRates(t *testing.T) {
	t.Parallel()
	cert, key := privateCertificate(t)
	settings := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.yaml"), fmt.Sprintf(
		`{api: {listen: "127.0.0.1:0", tokensFile: %q, tls: {certFile: %q, keyFile: %q}}, limits: {requestBurst: 1, requestRate: 0.001}, scope: {namespaces: [default]}}`,
		tokensFile(t), cert, key))
	// The variable is the CLI's, and must not make its token the administrator's.
	planner := rig.Start(t, []string{"SLIPWAY_TOKEN=" + strangerToken}, "serve", "planner", "--config", settings, "--dir", t.TempDir(),
		"--nats", testkit.NATS(t).URL, "--etcd", testkit.Etcd(t).Endpoints[0], "--registry", "registry.test")
	cli := rig.CLI{T: t}
	testkit.Eventually(t, "the planner to listen", func() error {
		address := regexp.MustCompile(`"address":"([^"]+)".*the API is listening`).FindStringSubmatch(planner.Output())
		if address == nil {
			return fmt.Errorf("%s", planner.Output())
		}
		cli.Server = "https://" + address[1]
		return nil
	})
	run := func(code int, token string, args ...string) string {
		t.Helper()
		return cli.Exits(code, append(args, "--ca-file", cert, "--token-file", rig.WriteFile(t, filepath.Join(t.TempDir(), "token"), token+"\n"))...).Stderr
	}

	mentions(t, cli.Exits(3, "list").Stderr, "--ca-file")
	mentions(t, run(3, ownerToken, "list", "--server", strings.Replace(cli.Server, "https", "http", 1)), "https://")
	run(0, ownerToken, "list")
	mentions(t, run(2, strangerToken, "list"), "is only for team-b")

	doc := spec.ModelService{APIVersion: spec.APIVersion, Kind: spec.KindModelService, Metadata: spec.Metadata{Name: "iris"}, Spec: spec.ServiceSpec{
		Build: &spec.Build{External: "key"},
	}}
	file := rig.WriteFile(t, filepath.Join(t.TempDir(), "service.json"), toJSON(t, doc))
	for _, command := range [][]string{{"apply", "--no-wait", "-f", file}, {"plan", "-f", file}} {
		run(0, ownerToken, command...)
		mentions(t, run(2, ownerToken, command...), "limits.requestRate")
		mentions(t, run(2, strangerToken, append(command, "-n", "team-b")...), "scope.namespaces")
	}
	mentions(t, run(2, strangerToken, "gc", "-n", "team-b"), "scope.namespaces")
	mentions(t, run(2, strangerToken, "upload", "-n", "team-b", "-f", filepath.Join(rig.Example(t), "service.yaml")), "scope.namespaces")
}

func TestABatchWaitsForTheRateLimit(t *testing.T) {
	t.Parallel()
	y := newYardWith(t, map[string]string{"SLIPWAY_LIMITS_REQUEST_BURST": "1", "SLIPWAY_LIMITS_REQUEST_RATE": "1"})
	docs := make([]spec.ModelService, 3)
	for i := range docs {
		docs[i] = y.uploaded
		docs[i].Metadata.Name, docs[i].Spec.Deploy = fmt.Sprint("iris-", i), new(false)
	}
	y.Exits(0, "apply", "-f", y.file(docs...))
	if list := rig.Decode[[]api.Status](t, y.Exits(0, "list", "-o", "json").Stdout); len(list) != len(docs) {
		t.Errorf("%d of %d documents were applied", len(list), len(docs))
	}
}
