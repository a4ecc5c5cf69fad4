package rig

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// Dev is a `slipway dev` with a directory and ports of its own.
type Dev struct {
	CLI
	*Process
	Dir       string
	args, env []string
}

// StartDev starts it with further arguments, and waits until it is ready.
func StartDev(t testing.TB, args ...string) *Dev {
	t.Helper()
	return StartDevWith(t, nil, args...)
}

// StartDevWith is [StartDev] with further environment variables.
func StartDevWith(t testing.TB, vars map[string]string, args ...string) *Dev {
	t.Helper()
	d := &Dev{CLI: CLI{T: t}, Dir: filepath.Join(t.TempDir(), "dev"), args: args}
	for name, value := range vars {
		d.env = append(d.env, name+"="+value)
	}
	d.Restart()
	return d
}

// Restart starts it again on the same directory, with any further arguments, after Stop or KillAll.
func (d *Dev) Restart(args ...string) {
	d.T.Helper()
	_ = os.Remove(filepath.Join(d.Dir, api.DevFile)) // a killed dev leaves it
	d.Process = Start(d.T, d.env, slices.Concat([]string{"dev", "--dir", d.Dir, "--listen", "127.0.0.1:0"}, d.args, args)...)
	testkit.Eventually(d.T, "slipway dev to be ready", func() error {
		if d.Exited() {
			d.T.Fatalf("slipway dev exited:\n%s", d.Output())
		}
		_, err := os.Stat(filepath.Join(d.Dir, api.DevFile))
		return err
	})
	info := d.Info()
	d.Server, d.Token = info.Server, info.Token
}

// Info reads dev.json.
func (d *Dev) Info() (info api.Dev) {
	d.T.Helper()
	data, err := os.ReadFile(filepath.Join(d.Dir, api.DevFile))
	if err = errors.Join(err, json.Unmarshal(data, &info)); err != nil {
		d.T.Fatal(err)
	}
	return info
}

// KillAll is kill -9 of dev and of all its children.
func (d *Dev) KillAll() {
	d.T.Helper()
	children := d.Info().PIDs
	// Stopped first, so that it restarts none of them.
	_ = syscall.Kill(d.PID(), syscall.SIGSTOP)
	for _, pids := range children {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	d.Kill()
}

// LogLine is a line of a process's log.
type LogLine struct {
	Level, Message, Namespace, Name string
	Revision, PID, ReplicaPID       int
}

// Log returns what all processes of one kind have logged.
func (d *Dev) Log(process string) (lines []LogLine) {
	data, _ := os.ReadFile(filepath.Join(d.Dir, "logs", process+".log"))
	for text := range bytes.Lines(data) {
		var line LogLine
		if json.Unmarshal(text, &line) == nil {
			lines = append(lines, line)
		}
	}
	return lines
}
