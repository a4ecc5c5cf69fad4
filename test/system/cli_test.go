package system

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// cliCase is one test's view of the shared server, with a copy of the example and an origin of its own.
type cliCase struct {
	rig.CLI
	*testing.T
	dir    string
	origin *rig.Origin
}

func newCLICase(t *testing.T, dev *rig.Dev) cliCase {
	return cliCase{rig.CLI{T: t, Server: dev.Server, Token: dev.Token}, t, rig.Example(t), rig.StartOrigin(t, "127.0.0.1")}
}

func TestCLI(t *testing.T) {
	t.Parallel()
	dev := rig.StartDev(t, "--retry-for", "1s")
	for name, test := range map[string]func(cliCase){
		"a service's life":  cliCase.life,
		"forms":             cliCase.forms,
		"upload":            cliCase.upload,
		"several documents": cliCase.several,
		"failure":           cliCase.failure,
		"waiting":           cliCase.waiting,
		"refusals":          cliCase.refusals,
		"watch":             cliCase.watch,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newCLICase(t, dev))
		})
	}
}

func (c cliCase) text(name, uri string) string {
	return fmt.Sprintf(`apiVersion: slipway.dev/v1
kind: ModelService
metadata:
  name: %s
spec:
  build: {context: %q, base: scratch}
  command: [/app/server]
  args: [--model, $(MODEL_DIR)]
  readyPath: /v2/health/ready
  models: [{name: weights, uri: %q}]
`, name, filepath.Join(c.dir, "build"), uri)
}

func (c cliCase) write(name, content string) string {
	return rig.WriteFile(c.T, filepath.Join(c.dir, name), content)
}

func (c cliCase) document(name, uri string) string { return c.write(name+".yaml", c.text(name, uri)) }

func (c cliCase) weights(answer string) string {
	return c.origin.Put("/"+answer+"/weights.json", rig.Weights(c.T, answer))
}

func (c cliCase) says(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (c cliCase) start(args ...string) *rig.Process {
	return rig.Start(c.T, []string{"SLIPWAY_SERVER=" + c.Server, "SLIPWAY_TOKEN=" + c.Token}, args...)
}

func (c cliCase) prints(p *rig.Process, text string) {
	c.Helper()
	testkit.Eventually(c.T, "the command to print "+text, func() error {
		if output := p.Output(); !strings.Contains(output, text) {
			return fmt.Errorf("it printed:\n%s", output)
		}
		return nil
	})
}

// exit waits for a command to end by itself.
func (c cliCase) exit(p *rig.Process) int {
	c.Helper()
	testkit.Eventually(c.T, "the command to end", func() error {
		if !p.Exited() {
			return fmt.Errorf("it printed:\n%s", p.Output())
		}
		return nil
	})
	return p.Stop()
}

func (c cliCase) life() {
	in := func(code int, args ...string) rig.Result {
		c.Helper()
		return c.Exits(code, append(args, "-n", "life")...)
	}
	file := filepath.Join(c.dir, "service.yaml")
	c.says(in(0, "plan", "-f", file).Stdout, "would be created as revision 1", "to be built", "weights: 1 file")
	if got := in(0, "list", "-o", "json").Stdout; got != "[]\n" {
		c.Errorf("after a plan, the list is %q", got)
	}

	applied := in(0, "apply", "-f", file)
	url := strings.TrimSuffix(applied.Stdout, "\n")
	rig.Answers(c.T, url, "setosa")
	c.says(applied.Stderr, "upload  done", "build   done", "seed    done", "revision 1 is ready")
	c.says(in(0, "apply", "-f", file).Stderr, "nothing changed")
	c.says(in(0, "plan", "-f", file).Stdout, "nothing would change")

	local := c.write("other/weights.json", string(rig.Weights(c.T, "other")))
	c.says(in(2, "set", "iris", "--model", "weight="+local).Stderr, `no model "weight"`, "weights")
	c.says(in(0, "set", "iris", "--model", "weights="+local, "--env", "A=1,2").Stderr, "build   done (cached)", "revision 2 is ready")
	rig.Answers(c.T, url, "other")
	in(0, "rollback", "modelservice/iris")
	rig.Answers(c.T, url, "setosa")

	c.says(in(0, "status", "iris").Stdout, "Ready", url, "verified: checksum")
	c.says(in(0, "history", "iris").Stdout, "rollback to 1")
	c.says(in(0, "list").Stdout, "iris", url)
	c.says(c.Exits(0, "list", "-A").Stdout, "NAMESPACE", "life")
	c.says(in(0, "events", "iris").Stdout, "request-created", "service-ready")
	c.says(in(0, "logs", "iris").Stdout, "serving iris")
	if got := in(0, "logs", "iris", "--stage", "build", "--revision", "1", "--tail", "1").Stdout; strings.Count(got, "\n") != 1 {
		c.Errorf("the build's last line is %q", got)
	}
	c.says(c.Exits(0, "__complete", "status", "-n", "life", "ir").Stdout, "iris\n")
	c.says(c.Exits(0, "version").Stdout, "local target")

	following := c.start("events", "iris", "-n", "life", "--follow")
	c.says(in(0, "delete", "iris").Stdout, "is deleted")
	c.prints(following, "service-removed")
	if code := following.Stop(); code != 0 {
		c.Errorf("events --follow exits %d when it is stopped", code)
	}
	c.says(in(0, "delete", "iris").Stdout, "does not exist")
}

func (c cliCase) forms() {
	model, context := filepath.Join(c.dir, "model"), filepath.Join(c.dir, "build")
	withEnv := func(env string) string { return c.text("forms", model) + "  env: " + env + "\n" }
	plain := withEnv(`[{name: N, value: "8"}, {name: M, value: "8"}, {name: B, value: "true"}]`)
	asJSON := fmt.Sprintf(`{"apiVersion": "slipway.dev/v1", "kind": "ModelService", "metadata": {"name": "forms"},
	"spec": {"build": {"context": %q, "base": "scratch"}, "command": ["/app/server"], "args": ["--model", "$(MODEL_DIR)"],
		"readyPath": "/v2/health/ready", "models": [{"name": "weights", "uri": "model"}],
		"env": [{"name": "N", "value": 8}, {"name": "M", "value": "8"}, {"name": "B", "value": true}]}}`, context)
	c.write("dir/values.yaml", "replicas: 2\n")

	first := c.Outcome(0, "apply", "-f", c.write("plain.yaml", plain))
	rig.Answers(c.T, first.URL, "setosa")
	for form, file := range map[string]string{
		"a byte order mark":   c.write("bom.yaml", "\ufeff"+plain),
		"CRLF":                c.write("crlf.yaml", strings.ReplaceAll(plain, "\n", "\r\n")),
		"JSON":                c.write("forms.json", asJSON),
		"empty documents":     c.write("empty.yaml", "---\n---\n# nothing\n---\n"+plain+"---\n"),
		"comments":            c.write("comments.yaml", "# iris\n"+strings.ReplaceAll(plain, "\n", " # why\n")),
		"anchors":             c.write("anchors.yaml", withEnv(`[&n {name: N, value: "8"}, {<<: *n, name: M}, {name: B, value: "true"}]`)),
		"a number, a boolean": c.write("scalars.yaml", withEnv(`[{name: N, value: 8}, {name: M, value: 8}, {name: B, value: true}]`)),
		"several in one file": c.write("several.yaml", plain+"---\n"+c.text("forms-two", model)),
		"a directory":         filepath.Dir(c.write("dir/forms.yml", plain)),
		"standard input":      "-",
	} {
		result := c.Pipe(plain, "apply", "-f", file, "-o", "json")
		if result.Code != 0 {
			c.Fatalf("%s: %s", form, result)
		}
		line, _, _ := strings.Cut(result.Stdout, "\n")
		if got := rig.Decode[api.Status](c.T, line); got.Name != "forms" || got.Revision != 1 || got.Request.Changed || got.URL != first.URL {
			c.Errorf("%s: %s", form, result)
		}
	}
	if history := rig.Decode[[]api.Status](c.T, c.Exits(0, "history", "forms", "-o", "json").Stdout); len(history) != 1 {
		c.Errorf("there are %d revisions", len(history))
	}
	rig.Answers(c.T, c.Status("forms-two").URL, "setosa")
}

func (c cliCase) upload() {
	both := c.write("both.yaml", c.text("up-a", "model")+"---\n"+c.text("up-b", "model"))
	asJSON, asYAML := c.Exits(0, "upload", "-f", both, "-o", "json").Stdout, c.Exits(0, "upload", "-f", both).Stdout
	if strings.Count(asJSON, "\n") != 2 || strings.Count(asJSON, "upload://sha256:") != 4 {
		c.Errorf("upload printed:\n%s", asJSON)
	}
	c.Exits(2, "status", "up-a")
	if err := os.RemoveAll(c.dir); err != nil {
		c.Fatal(err)
	}
	result := c.Pipe(asYAML, "apply", "-f", "-")
	urls := strings.Fields(result.Stdout)
	if result.Code != 0 || len(urls) != 2 {
		c.Fatal(result)
	}
	rig.Answers(c.T, urls[1], "setosa")
}

func (c cliCase) several() {
	good, absent := c.document("good", "model"), c.document("absent", c.origin.URL+"/absent.json")
	c.Exits(2, "apply", "-f", good, "-f", c.write("bad.yaml", "kind: ModelService\n"))
	c.Exits(2, "status", "good")
	c.says(c.Exits(1, "plan", "-f", absent).Stdout, "SourceNotFound", "absent.json")

	result := c.Exits(2, "apply", "-f", absent, "-f", c.document("refused", "gopher://127.0.0.1/m"), "-f", good, "-o", "json")
	var outcomes []string
	for line := range strings.Lines(result.Stdout) {
		status := rig.Decode[api.Status](c.T, line)
		outcomes = append(outcomes, status.Name+" "+string(status.Request.Outcome))
	}
	if got := strings.Join(outcomes, ", "); got != "absent stage-failed, refused request-rejected, good service-ready" {
		c.Errorf("the outcomes are %s", got)
	}
	c.says(result.Stderr, "slipway apply -f "+absent, "gopher")
}

func (c cliCase) failure() {
	const ns = "--namespace=failure"
	url := c.Outcome(0, "apply", "-f", c.document("iris", "model"), ns).URL
	c.says(c.Exits(2, "replay", "iris", "--stage", "build", ns).Stderr, "build")

	c.origin.Set(rig.DownloadsFail)
	failed := c.Exits(1, "set", "iris", "--model", "weights="+c.weights("second"), ns)
	c.says(failed.Stderr, "Stage:   seed", "SourceUnavailable", "Log:", "revision 1 still serves", "slipway replay iris -n failure")
	if failed.Stdout != "" {
		c.Errorf("a failure's result is %q", failed.Stdout)
	}
	c.origin.Set(rig.Healthy)

	c.says(c.Exits(0, "replay", "--failed", "--reason", "CrashLoop", ns).Stderr, "nothing to replay")
	c.says(c.Exits(0, "replay", "--failed", "--since", "1h", "--dry-run", ns).Stdout, "failure/iris: would replay revision 2")
	if got := c.Status("iris", ns); got.Reason != fault.SourceUnavailable {
		c.Errorf("a dry run left %+v", got)
	}
	c.says(c.Exits(0, "replay", "--failed", "--reason", "SourceUnavailable", ns).Stdout, "failure/iris: Ready, revision 2")
	rig.Answers(c.T, url, "second")
}

func (c cliCase) waiting() {
	defer c.origin.Hold()()
	file := c.document("slow", c.weights("held"))
	if got := c.Outcome(0, "apply", "-f", file, "--no-wait"); got.Name != "slow" || got.Request.Outcome != "" {
		c.Errorf("--no-wait printed %+v", got)
	}
	c.says(c.Exits(3, "apply", "-f", file, "--timeout", "200ms").Stderr, "timed out", "the work goes on", "slipway status slow")

	interrupted, overtaken := c.start("apply", "-f", file), c.start("apply", "-f", file)
	c.prints(interrupted, "seed    running")
	c.prints(overtaken, "seed    running")
	if code := interrupted.Stop(); code != 3 {
		c.Errorf("an interrupted wait exits %d", code)
	}
	c.says(interrupted.Output(), "interrupted; the work goes on")

	c.Exits(0, "delete", "slow")
	c.prints(overtaken, "superseded")
	if code := c.exit(overtaken); code != 1 {
		c.Errorf("a superseded request exits %d", code)
	}
}

func (c cliCase) refusals() {
	for _, command := range []string{"status", "history", "events", "logs", "replay", "rollback", "set --env A=1", "set --model m=./m"} {
		c.says(c.Exits(2, append(strings.Fields(command), "nobody")...).Stderr, "nobody")
	}
	for _, args := range [][]string{{"list"}, {"delete", "nobody"}, {"apply", "-f", c.document("nobody", "model")}} {
		c.says(c.Exits(2, append(args, "--token", "wrong")...).Stderr, "SLIPWAY_TOKEN")
	}
	for _, command := range []string{"backup", "restore"} {
		c.says(c.Exits(2, command, "-", "--server", c.Server).Stderr, "takes no --server", "--config")
	}
}

func (c cliCase) watch() {
	// The document lies in its own context.
	text := c.text("watched", "../model")
	file := c.write("build/watched.yaml", text)
	watch := c.start("apply", "-f", file, "--watch")
	c.prints(watch, "revision 1 is ready")
	c.prints(watch, "serving iris [setosa")

	c.write("model/weights.json", string(rig.Weights(c.T, "edited")))
	c.prints(watch, "serving iris [edited")
	c.write("build/watched.yaml", text+"  replica: 1\n")
	c.prints(watch, "watched.yaml:11: spec.replica")
	c.write("build/watched.yaml", strings.Replace(text, "/app/server", "/app/absent", 1))
	c.prints(watch, "CommandNotFound")
	c.write("build/watched.yaml", text+"  env: [{name: A, value: b}]\n")
	c.prints(watch, "revision 4 is ready")

	status := c.Status("watched")
	rig.Answers(c.T, status.URL, "edited")
	if !status.Stages[events.StageBuild].Cached {
		c.Error("editing the document built an image")
	}
	if code := watch.Stop(); code != 0 {
		c.Errorf("--watch exits %d when it is stopped", code)
	}
}

func TestCLIWaitsThroughARestart(t *testing.T) {
	t.Parallel()
	dev := rig.StartDev(t)
	c := newCLICase(t, dev)
	release := c.origin.Hold()
	// With no server named, it reads dev.json.
	apply := rig.Start(t, []string{"SLIPWAY_DIR=" + dev.Dir}, "apply", "-f", c.document("iris", c.weights("setosa")), "--timeout", "3m")
	c.prints(apply, "seed    running")
	// The planner is what the command talks to; dev starts it again.
	planner, err := os.FindProcess(dev.Info().PIDs["planner"][0])
	if err == nil {
		err = planner.Kill()
	}
	if err != nil {
		t.Fatal(err)
	}
	c.prints(apply, "Trying again")
	release()
	c.prints(apply, "revision 1 is ready")
	if code := c.exit(apply); code != 0 {
		t.Errorf("it exits %d", code)
	}
	if got := len(c.Events("iris", events.RequestCreated)); got != 1 {
		t.Errorf("it made %d requests", got)
	}
}
