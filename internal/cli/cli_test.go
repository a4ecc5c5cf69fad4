package cli

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/client"
)

type result struct {
	code     int
	out, err string
}

// isolate gives a test an empty working directory and no server.
func isolate(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("SLIPWAY_DIR", t.TempDir())
	t.Setenv("SLIPWAY_SERVER", "")
	t.Setenv("SLIPWAY_TOKEN", "")
}

func run(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, errs strings.Builder
	code := Run(t.Context(), args, Streams{In: strings.NewReader(stdin), Out: &out, Err: &errs}, Services{})
	return result{code, out.String(), errs.String()}
}

// expect checks the exit code, and what standard error says.
func (r result) expect(t *testing.T, code int, stderr ...string) result {
	t.Helper()
	if r.code != code {
		t.Fatalf("exit %d, want %d\nstdout: %s\nstderr: %s", r.code, code, r.out, r.err)
	}
	contains(t, r.err, stderr...)
	return r
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func document(name string) string {
	return "apiVersion: slipway.dev/v1\nkind: ModelService\nmetadata:\n  name: " + name + "\nspec:\n  image: example.com/iris:1\n"
}

func TestMistakesInTheCommandLineExit2(t *testing.T) {
	isolate(t)
	for line, want := range map[string]string{
		"aply":                          "apply",
		"help nothing":                  "unknown command",
		"completion nothing":            "unknown command",
		"apply --nothing":               "unknown flag",
		"apply":                         "-f",
		"apply service.yaml":            "-f service.yaml",
		"apply -f x --timeout soon":     "--timeout",
		"apply -f x --timeout -1s":      "negative",
		"apply -f - --watch":            "standard input",
		"apply -f missing.yaml --watch": "missing.yaml",
		"list -o xml":                   "text or json",
		"list -n Team":                  "DNS label",
		"list --namespace=":             "DNS label",
		"list --server 127.0.0.1:7420":  "http://",
		"status":                        "NAME",
		"status Iris":                   "DNS label",
		"status team-a/iris":            "-n",
		"logs iris --stage builder":     "plan, build, seed, deploy",
		"logs iris --tail -1":           "--tail",
		"rollback iris --to 0":          "--to",
		"replay":                        "NAME",
		"replay iris --failed":          "not both",
		"replay iris --dry-run":         "needs --failed",
		"set iris":                      "nothing to set",
		"set iris --env DEBUG":          "K=V",
		"set iris --env A=1 --env A=2":  "twice",
		"set iris --model a=./a --model https://host/m?a=b": "NAME=URI",
	} {
		t.Run(line, func(t *testing.T) {
			if r := run(t, "", strings.Fields(line)...).expect(t, exitBadInput, want); r.out != "" {
				t.Errorf("stdout has %q", r.out)
			}
		})
	}
}

func TestExtraCommandsChooseTheirExitCode(t *testing.T) {
	for want, err := range map[int]error{exitDone: nil, exitFailed: errors.New("broke"), exitBadInput: BadInput(errors.New("wrong"))} {
		extra := &cobra.Command{Use: "serve", RunE: func(*cobra.Command, []string) error { return err }}
		var out strings.Builder
		if got := Run(t.Context(), []string{"serve"}, Streams{Out: &out, Err: &out}, Services{Commands: []*cobra.Command{extra}}); got != want {
			t.Errorf("%v exits %d, want %d", err, got, want)
		}
	}
}

func TestNoServerExits3AndSaysHowToStartOne(t *testing.T) {
	isolate(t)
	write(t, "iris.yaml", document("iris"))
	// The listener hangs up on every caller, and keeps its port from other programs.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, server := range []string{"", "http://" + listener.Addr().String()} {
		t.Setenv("SLIPWAY_SERVER", server)
		for _, line := range []string{"list", "status ModelService/iris", "apply -f iris.yaml", "plan -f iris.yaml", "delete iris"} {
			if r := run(t, "", strings.Fields(line)...).expect(t, exitNoAnswer, "slipway dev", server); strings.Contains(r.err, "Trying again") {
				t.Errorf("%s waited for a server that never answered", line)
			}
		}
		run(t, "kind: ModelService", "apply", "-f", "-").expect(t, exitBadInput, "<stdin>:1")
		contains(t, run(t, "", "version").expect(t, exitDone).out, "slipway ")
	}
}

func TestDevTokenGoesOnlyToTheDevServer(t *testing.T) {
	isolate(t)
	const dev, other = "http://127.0.0.1:1", "http://127.0.0.1:2"
	data, err := json.Marshal(api.Dev{Server: dev, Token: "dev-token"})
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(os.Getenv("SLIPWAY_DIR"), api.DevFile), string(data))
	for _, c := range []struct{ server, token, wantServer, wantToken string }{
		{"", "", dev, "dev-token"},
		{dev, "", dev, "dev-token"},
		{"", "mine", dev, "mine"},
		{other, "", other, ""},
		{other, "mine", other, "mine"},
	} {
		options := client.Options{Token: c.token}
		server, err := (&connectFlags{server: c.server}).findServer(&options)
		if err != nil || server != c.wantServer || options.Token != c.wantToken {
			t.Errorf("%+v: got %q, %q, %v", c, server, options.Token, err)
		}
	}
}

func TestEveryCommandsHelpHasExamplesAndNoToken(t *testing.T) {
	t.Setenv("SLIPWAY_TOKEN", "marker")
	for _, cmd := range new(app).rootCommand(Streams{}, nil).Commands() {
		help := run(t, "", cmd.Name(), "--help").expect(t, exitDone).out
		if !cmd.Hidden { // only pods run those
			contains(t, help, "Examples:", "slipway "+cmd.Name())
		}
		if strings.Contains(help, "marker") {
			t.Errorf("the help of %s shows the token", cmd.Name())
		}
	}
}

func TestHelpShowsOnlyTheGlobalFlagsThatACommandHeeds(t *testing.T) {
	contains(t, run(t, "", "status", "--help").out, "--server", "--namespace", "results: text or json")
	contains(t, run(t, "", "help", "export").out, "--server", "results: yaml or json")
	help := run(t, "", "fetch", "--help").out
	contains(t, help, "--output")
	if strings.Contains(help, "--server") || strings.Contains(help, "--namespace") {
		t.Errorf("fetch offers flags that it ignores:\n%s", help)
	}
}

func TestCompletion(t *testing.T) {
	isolate(t)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		contains(t, run(t, "", "completion", shell).expect(t, exitDone).out, "__complete")
	}
	for line, want := range map[string]string{
		"logs iris --stage": "plan\nbuild\nseed\ndeploy\n:4\n",
		"list -o":           "text\njson\n:4\n",
		"upload -o":         "yaml\njson\n:4\n",
		"status":            ":4\n",
	} {
		if got := run(t, "", append(strings.Fields("__complete "+line), "")...).expect(t, exitDone).out; got != want {
			t.Errorf("%s completes to %q, want %q", line, got, want)
		}
	}
}
