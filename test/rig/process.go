package rig

import (
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/testkit"
)

// Process is a long-running slipway that a test has started.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs slipway until the test ends, and shows the end of its output if the test fails.
func Start(t testing.TB, env []string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: exec.Command(Binary(), args...), log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	out, err := os.Create(p.log)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(Environ(), env...), out, out
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Stop reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if output := p.Output(); t.Failed() {
			t.Logf("slipway %v:\n%s", args, output[max(0, len(output)-6000):])
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that it has printed.
func (p *Process) Output() string {
	data, _ := os.ReadFile(p.log)
	return string(data)
}

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Stop sends SIGTERM, and returns the exit code.
func (p *Process) Stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		p.t.Errorf("%v ignored SIGTERM", p.cmd.Args)
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// FreeAddress is free, and below the ephemeral range so that it stays so until a server takes it.
func FreeAddress(t testing.TB) (address string) {
	testkit.Eventually(t, "a free port", func() error {
		address = "127.0.0.1:" + strconv.Itoa(31000+rand.IntN(1000))
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return address
}
