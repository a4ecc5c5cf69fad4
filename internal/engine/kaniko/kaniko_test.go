package kaniko

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
)

func TestItRefusesToRunOutsideAPod(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	if err := inPod(); err == nil {
		t.Error("it would run")
	}
}

func TestEachArgumentIsOneWord(t *testing.T) {
	r := steps.Recipe{Destination: "r.test/a/iris", Tag: "t", Args: map[string]string{"A": "x --no-push", "EMPTY": ""}, Cache: "r.test/a/cache", Fresh: true}
	got := arguments(r, "/w", Options{Flags: []string{"--snapshot-mode=redo"}, SecretFiles: map[string]string{"token": "/w/secrets/0"}})
	for _, want := range []string{"--snapshot-mode=redo", "--build-arg=A=x --no-push", "--build-arg=EMPTY=", "--secret=id=token,src=/w/secrets/0", "--cache-ttl=1ns"} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
}

func TestTheLogFindsTheFailingStep(t *testing.T) {
	info := func(text string) string { return fmt.Sprintf(`{"level":"info","msg":%q,"time":"now"}`, text) }
	const ended = "error building image: error building stage: failed to execute command: waiting for process to exit: "
	r := steps.Recipe{
		Name: "Dockerfile", Dockerfile: "FROM a AS one\nRUN make\nFROM a\nRUN true\nRUN make\n",
		Destination: "r.test/a/iris", Repositories: []steps.Repository{{Name: "r.test/a/iris"}},
	}
	began := []string{
		info("Building stage 'a' [idx: '1', base-idx: '-1']"), info("RUN true"), "earlier" + info("RUN make"), info("Running: [/bin/sh -c make]"),
		info("Pushing image to r.test/a/cache:1"), "the key is hunter2",
	}
	for _, c := range []struct {
		last   []string
		reason fault.Reason
		want   string
	}{
		{[]string{"no rule" + ended + "exit status 2"}, fault.BuildFailed, "Dockerfile:5 (RUN make) exited with code 2. Its last lines:\n  the key is ***\n  no rule"},
		{[]string{ended + "signal: killed"}, fault.BuildFailed, "Dockerfile:5 (RUN make) exited with code 137"},
		{[]string{info("Pushing image to r.test/a/iris:t"), "error pushing image: DENIED: no"}, fault.RegistryDenied, "refused the build: error pushing"},
		{nil, fault.EngineUnavailable, "kaniko ended with a signal"},
	} {
		var said []string
		log := newLog(r, steps.NewMask(map[string][]byte{"key": []byte("hunter2")}), func(line string) { said = append(said, line) })
		for _, line := range slices.Concat(began, c.last) {
			log.add(line)
		}
		if err := log.failure(errors.New("a signal")); fault.Of(err).Reason != c.reason || !strings.Contains(err.Error(), c.want) {
			t.Errorf("after %q: %s: %v", c.last, fault.Of(err).Reason, err)
		}
		if want := []string{"RUN true", "earlier", "RUN make", "Pushing image to r.test/a/cache:1", "the key is ***"}; !slices.Equal(said[1:6], want) {
			t.Errorf("it said %q", said)
		}
	}
}
