package system

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/internal/embedded"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

const composeToken = "composetoken"

type composeService struct {
	Command     []string          `yaml:"command"`
	Environment map[string]string `yaml:"environment"`
	Ports       []string          `yaml:"ports"`
	Volumes     []string          `yaml:"volumes"`
	NetworkMode string            `yaml:"network_mode"`
}

// readCompose returns the services of docker-compose.yaml, with SLIPWAY_TOKEN as the only variable set.
func readCompose(t *testing.T) map[string]composeService {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(rig.Root(), "docker-compose.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	text := os.Expand(string(data), func(expression string) string {
		name, modifier, _ := strings.Cut(expression, ":")
		if name == "SLIPWAY_TOKEN" {
			return composeToken
		}
		value, hasDefault := strings.CutPrefix(modifier, "-")
		if !hasDefault {
			t.Errorf("the file needs %s too", name)
		}
		return value
	})
	var file struct{ Services map[string]composeService }
	if err := yaml.Unmarshal([]byte(text), &file); err != nil {
		t.Fatal(err)
	}
	return file.Services
}

// What running the stages as processes cannot show: that containers would share a disk and be reached from the host.
func TestComposeWiring(t *testing.T) {
	services := readCompose(t)
	for _, name := range []string{"planner", "builder", "seeder", "deployer"} {
		s := services[name]
		if len(s.Ports) > 0 || !slices.Contains(s.Volumes, "data:"+s.Environment["SLIPWAY_DATA_DIR"]) {
			t.Errorf("to be scaled, %s must publish no port and have the shared volume: %+v", name, s)
		}
	}
	deployer := services["deployer"].Environment
	for name, listen := range map[string]string{
		"planner":  services["planner"].Environment["SLIPWAY_API_LISTEN"],
		"deployer": deployer["SLIPWAY_LOCAL_BIND"] + ":" + deployer["SLIPWAY_LOCAL_FIRST_PORT"] + "-" + deployer["SLIPWAY_LOCAL_LAST_PORT"],
	} {
		host, ports, _ := strings.Cut(listen, ":")
		holder := services[strings.TrimPrefix(services[name].NetworkMode, "service:")]
		if host != "0.0.0.0" || !slices.Contains(holder.Ports, "127.0.0.1:"+ports+":"+ports) {
			t.Errorf("the %s listens on %s, and its network publishes %v", name, listen, holder.Ports)
		}
	}
	for name, s := range services {
		for _, ports := range s.Ports {
			if !strings.HasPrefix(ports, "127.0.0.1:") {
				t.Errorf("%s publishes %s beyond this machine", name, ports)
			}
		}
	}
}

func TestComposeStagesServeTheExample(t *testing.T) {
	t.Parallel()
	services := readCompose(t)
	bus, err := embedded.StartNATS("127.0.0.1:0", t.TempDir(), composeToken)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bus.Close)
	registry, listen := testkit.Registry(t), rig.FreeAddress(t)
	// Unlike the file's registry, the embedded one has a password.
	dockerConfig := rig.WriteFile(t, filepath.Join(t.TempDir(), "config.json"),
		fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, registry.Address, registry.Username, registry.Password))
	onThisHost := strings.NewReplacer(
		"nats:4222", bus.Addr(),
		"http://etcd:2379", testkit.Etcd(t).Endpoints[0],
		"registry:5000", registry.Address,
		"0.0.0.0:7420", listen,
		"0.0.0.0", "127.0.0.1",
		"20000", "30000", "20049", "30049",
		"/data", t.TempDir(),
	)
	start := func(name string) *rig.Process {
		env := []string{"DOCKER_CONFIG=" + filepath.Dir(dockerConfig)}
		for key, value := range services[name].Environment {
			env = append(env, key+"="+onThisHost.Replace(value))
		}
		return rig.Start(t, env, services[name].Command...)
	}
	stages := map[string][]*rig.Process{}
	for _, name := range []string{"planner", "builder", "seeder", "deployer"} {
		stages[name] = []*rig.Process{start(name), start(name)}
	}
	cli := rig.CLI{T: t, Server: "http://" + listen, Token: composeToken}
	healthy := func() error {
		response, err := http.Get(cli.Server + "/healthz")
		if err != nil {
			return err
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
	testkit.Eventually(t, "a planner", healthy)

	example := rig.Example(t)
	apply := []string{"apply", "-f", filepath.Join(example, "service.yaml")}
	url := cli.Outcome(0, apply...).URL
	rig.Answers(t, url, "setosa")

	// Scaling down leaves one of each, and those must do the whole job on the same ports.
	for name, pair := range stages {
		if strings.Contains(pair[1].Output(), "replica started") {
			slices.Reverse(pair) // so that the service has to change hands
		}
		if pair[0].Exited() || pair[1].Exited() {
			t.Fatalf("a %s has exited", name)
		}
		pair[0].Stop()
	}
	testkit.Eventually(t, "the other planner", healthy)
	rig.WriteFile(t, filepath.Join(example, "model", "weights.json"), rig.Weights(t, "renamed"))
	cli.Exits(0, apply...)
	rig.Answers(t, url, "renamed")
}
