// Package proc runs children that cannot outlive this process, even when it
// is killed. Each child has a process group, which holds its own children too.
package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// watchdogScript leads the group. Its input is a pipe that ends when this
// process does. It is told the child's pid, in case the child leaves the group.
const watchdogScript = `trap '' HUP INT QUIT TERM
if read -r pid; then read -r _; kill -9 "-$pid"; kill -9 "$pid"; fi
kill -9 0`

const (
	maxLineBytes = 64 << 10
	// outputWait bounds the wait for output that a process outside the group holds open.
	outputWait = 2 * time.Second
)

// Process is a started child.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Command says what to run. No shell sees any of it.
type Command struct {
	Path string
	// Args starts with the program's name.
	Args []string
	// Env is the whole environment.
	Env []string
	Dir string
	// ExtraFiles become the child's descriptors from 3 up.
	ExtraFiles []*os.File
	// Output gets each line of stdout and stderr, from one goroutine. Very long lines are split.
	Output func(line string)
}

// Start runs a command in a new process group.
func Start(c Command) (*Process, error) {
	dog, err := startWatchdog()
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	output, childOutput, err := os.Pipe()
	if err != nil {
		dog.killGroup()
		return nil, err
	}
	defer childOutput.Close()
	cmd, err := startChild(c, childOutput, dog.cmd.Process.Pid)
	if err != nil {
		output.Close()
		dog.killGroup()
		return nil, err
	}
	fmt.Fprintln(dog.pipe, cmd.Process.Pid)

	p := &Process{cmd: cmd, done: make(chan struct{})}
	read := make(chan struct{})
	go func() {
		defer close(read)
		readLines(output, c.Output)
	}()
	go func() {
		defer close(p.done)
		_ = cmd.Wait()                                      // Status reports how it ended.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // a group that the child made for itself
		dog.killGroup()
		select {
		case <-read:
		case <-time.After(outputWait):
		}
		output.Close()
		<-read
	}()
	return p, nil
}

func startChild(c Command, output *os.File, group int) (*exec.Cmd, error) {
	for attempt := 1; ; attempt++ {
		cmd := &exec.Cmd{
			Path: c.Path, Args: c.Args, Dir: c.Dir, ExtraFiles: c.ExtraFiles,
			Env:    append([]string{}, c.Env...), // nil would inherit ours
			Stdout: output, Stderr: output,
			SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: group},
		}
		err := cmd.Start()
		// A program that was just written stays open in any other child that is between fork and exec.
		if !errors.Is(err, syscall.ETXTBSY) || attempt == 200 {
			return cmd, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func readLines(r io.Reader, emit func(string)) {
	lines := bufio.NewReaderSize(r, maxLineBytes)
	for {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if emit != nil {
			emit(string(line))
		}
	}
}

// PID is the child's process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed once the child has exited, its group is killed and its output is read.
func (p *Process) Done() <-chan struct{} { return p.done }

// Status waits for the child and says how it ended, such as "exit status 1" or "signal: killed".
func (p *Process) Status() string {
	<-p.done
	return p.cmd.ProcessState.String()
}

// Stop sends the child SIGTERM, kills it after the grace period, and waits for [Process.Done].
func (p *Process) Stop(grace time.Duration) {
	// Either signal fails only if the child has exited already.
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.done:
	case <-time.After(grace):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

type watchdog struct {
	cmd  *exec.Cmd
	pipe io.Writer
}

func startWatchdog() (*watchdog, error) {
	cmd := exec.Command("/bin/sh", "-c", watchdogScript, "slipway-watchdog")
	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &watchdog{cmd: cmd, pipe: pipe}, cmd.Start()
}

// killGroup reaps the watchdog last: until then, no other group can have its id.
func (w *watchdog) killGroup() {
	_ = syscall.Kill(-w.cmd.Process.Pid, syscall.SIGKILL)
	_ = w.cmd.Wait()
}
