package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
)

// CLI runs commands against one server.
type CLI struct {
	T             testing.TB
	Server, Token string
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr) }

// Environ is the test's environment without the user's own Slipway settings
// and cloud credentials, and with the ways to a metadata service closed.
func Environ() []string {
	own := regexp.MustCompile(`^(SLIPWAY|AWS|S3|GOOGLE|GCE|STORAGE|AZURE|AZ|HF|HUGGING|RCLONE)_`)
	return append(slices.DeleteFunc(os.Environ(), own.MatchString),
		"AWS_EC2_METADATA_DISABLED=true", "GCE_METADATA_HOST=127.0.0.1:1",
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull, "HF_TOKEN_PATH="+os.DevNull)
}

// Command prepares slipway to run against the server, until ctx ends.
func (c CLI) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, Binary(), args...)
	cmd.Env = append(Environ(), "SLIPWAY_SERVER="+c.Server, "SLIPWAY_TOKEN="+c.Token)
	return cmd
}

// Pipe runs a command with the given standard input. It may be called from any goroutine.
func (c CLI) Pipe(stdin string, args ...string) Result {
	ctx, cancel := context.WithTimeout(c.T.Context(), 3*time.Minute)
	defer cancel()
	cmd := c.Command(ctx, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run runs a command. It may be called from any goroutine.
func (c CLI) Run(args ...string) Result { return c.Pipe("", args...) }

// Exits runs a command, and fails the test unless it exits with the code.
func (c CLI) Exits(code int, args ...string) Result {
	c.T.Helper()
	result := c.Run(args...)
	if result.Code != code {
		c.T.Fatalf("slipway %s: want exit %d, got %s", strings.Join(args, " "), code, result)
	}
	return result
}

// Outcome runs a command with -o json that must exit with the code, and returns the status that it prints.
func (c CLI) Outcome(code int, args ...string) api.Status {
	c.T.Helper()
	return Decode[api.Status](c.T, c.Exits(code, append(args, "-o", "json")...).Stdout)
}

// Status is `slipway status`, with further arguments such as -n.
func (c CLI) Status(name string, args ...string) api.Status {
	c.T.Helper()
	return c.Outcome(0, append([]string{"status", name}, args...)...)
}

// Await polls a service's status until ok accepts it.
func (c CLI) Await(name, what string, ok func(api.Status) bool, args ...string) (status api.Status) {
	c.T.Helper()
	testkit.Eventually(c.T, name+" "+what, func() error {
		result := c.Run(append([]string{"status", name, "-o", "json"}, args...)...)
		status = api.Status{}
		if json.Unmarshal([]byte(result.Stdout), &status) != nil || result.Code != 0 || !ok(status) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	return status
}

// AwaitPhase polls until a service is in the phase.
func (c CLI) AwaitPhase(name string, phase api.Phase, args ...string) api.Status {
	c.T.Helper()
	return c.Await(name, "to be "+string(phase), func(s api.Status) bool { return s.Phase == phase }, args...)
}

// Events returns a service's events of one name, oldest first.
func (c CLI) Events(service string, name events.Name, args ...string) []event.Event {
	c.T.Helper()
	var found []event.Event
	for line := range strings.Lines(c.Exits(0, append([]string{"events", service, "-o", "json"}, args...)...).Stdout) {
		if e := Decode[event.Event](c.T, line); e.Type() == name.Type() {
			found = append(found, e)
		}
	}
	return found
}

// Decode reads one JSON value.
func Decode[T any, Text string | []byte](t testing.TB, text Text) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in: %s", err, text)
	}
	return value
}
