package compat

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// play leaves services in as many states as the local target has. goesOnWorking counts on these, in every version's
// fixtures: add to them freely, and take none away.
func (s *site) play() {
	rig.WriteFile(s.t, filepath.Join(s.Dir, "identity.json"), fmt.Sprintf(identity, s.token))
	s.start()
	s.Exits(0, "apply", "-f", s.file("settled.yaml"), "-f", s.file("graph.yaml"))
	s.Exits(0, "set", "iris", "--model", "weights="+originURL+"/two/weights.txt")
	s.Exits(1, "apply", "-f", s.file("broken.yaml"))
	s.Exits(1, "replay", "iris")
	s.Exits(0, "set", "canary", "--model", "weights="+originURL+"/two/weights.txt")
	s.Exits(0, "scale", "stopped", "2", "-n", "team-a")
	s.Exits(0, "stop", "stopped", "-n", "team-a")
	s.Exits(0, "restart", "graph", "--component", "front")
	s.Exits(0, "delete", "gone")
	s.Exits(2, "rollback", "graph", "--to", "9")
	s.Exits(0, "upload", "-f", s.file("unused.yaml"))
	s.sendResult("outside", "another-run")
	s.Exits(0, "apply", "--no-wait", "-f", s.file("waiting.yaml"))
	s.awaitStage("outside", events.StageBuild, api.StateSucceeded)
	s.awaitStage("outside", events.StageSeed, api.StateWaiting)
	s.awaitStage("attachedmodel/applicant", events.StageDeploy, api.StateWaiting)
}

// leaveUnfinished ends with a commit of the builder, for a revision that no seeder has seen.
func (s *site) leaveUnfinished() {
	s.Stop()
	s.start("--scale", "seeder=0")
	s.allAnswer([]byte(s.Exits(0, "list", "-o", "json").Stdout))
	s.Exits(0, "apply", "--no-wait", "-f", s.file("unfinished.yaml"))
	s.awaitStage("unfinished", events.StageBuild, api.StateSucceeded)
}

func (s *site) awaitStage(name string, stage events.Stage, state api.State) {
	s.t.Helper()
	s.Await(name, fmt.Sprint("to have ", stage, " ", state), func(status api.Status) bool { return status.Stages[stage].State == state })
}

// sendResult is an outside system's, for weights that are in the store.
func (s *site) sendResult(name, key string) {
	s.t.Helper()
	seeded := events.Seeded{Key: key, Models: []events.Model{{Name: "weights", URI: originURL + "/one/weights.txt"}}}
	e := must(events.New("trainer", events.ModelService("default", name), events.ModelsSeeded, seeded))
	if code, body := s.post("", must(json.Marshal(e))); code != http.StatusAccepted {
		s.t.Fatalf("the result for %s got %d: %s", key, code, body)
	}
}

// outputs runs commands that print JSON and change nothing. The list comes first.
func (s *site) outputs() (all []output) {
	add := func(exact bool, commands ...string) {
		for _, command := range commands {
			args := strings.Fields(strings.ReplaceAll(command, "./", s.project+"/"))
			printed, err := s.printed(args)
			check(s.t, err)
			all = append(all, output{Args: args, Values: printed, Exact: exact})
		}
	}
	add(true, "list -A", "diff iris --from 1 --to 2", "export graph", "logs iris --stage seed", "status host", "status attachedmodel/seated", "status sizingrequest/sized")
	for _, name := range []string{"iris", "canary", "graph", "stopped -n team-a", "attachedmodel/seated", "unfinished"} {
		add(true, "history "+name, "events "+name)
	}
	add(true, "events gone")
	add(false, "validate -f ./graph.yaml", "plan -f ./graph.yaml", "upload -f ./graph.yaml", "import -f ./kserve.yaml", "init ./llm --runtime vllm -f -",
		"size ./llm --gpu H100", "fetch ./model --store ./fetched", "list --uses "+originURL+"/two/weights.txt", "logs iris", "gc --dry-run", "runtimes", "version")
	return all
}
