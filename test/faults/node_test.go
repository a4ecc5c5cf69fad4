//go:build e2e && linux

package faults

import (
	"bufio"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// restartPause is how long a process that ended by itself stays down.
const restartPause = 500 * time.Millisecond

// node is a program that is started again whenever it ends, as under a kubelet, unless a fault holds it down.
type node struct {
	site *site
	name string
	// process is set for one of Slipway's own, whose lines and exits go into the history.
	process string
	command func() *exec.Cmd

	mu      sync.Mutex
	running *os.Process
	exited  chan struct{}
	down    bool
}

func (n *node) supervise(command func() *exec.Cmd) {
	n.command = command
	n.start()
	n.site.t.Cleanup(n.kill)
}

func (n *node) start() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = false
	n.spawn()
}

func (n *node) spawn() {
	if n.running != nil {
		return
	}
	cmd := n.command()
	output := must(cmd.StderrPipe())
	cmd.Stdout = cmd.Stderr
	if err := cmd.Start(); err != nil {
		n.site.t.Errorf("%s: %v", n.name, err)
		return
	}
	pid, exited := cmd.Process.Pid, make(chan struct{})
	n.running, n.exited = cmd.Process, exited
	go func() {
		lines := bufio.NewScanner(output)
		for lines.Buffer(nil, 1<<20); lines.Scan(); {
			n.site.journal.line(n, pid, lines.Text())
		}
		n.site.journal.exit(n, pid, cmd.Wait())
		n.mu.Lock()
		defer n.mu.Unlock()
		n.running = nil
		close(exited)
		time.AfterFunc(restartPause, func() {
			n.mu.Lock()
			defer n.mu.Unlock()
			if !n.down {
				n.spawn()
			}
		})
	}()
}

// kill is kill -9, and holds the program down until start.
func (n *node) kill() {
	n.mu.Lock()
	n.down = true
	exited := n.exited
	n.mu.Unlock()
	n.signal(syscall.SIGKILL)
	<-exited
}

func (n *node) signal(signal syscall.Signal) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running != nil {
		_ = n.running.Signal(signal) // it may have just ended
	}
}

// pid is 0 while it is down.
func (n *node) pid() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running == nil {
		return 0
	}
	return n.running.Pid
}
