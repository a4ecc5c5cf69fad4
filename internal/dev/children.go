package dev

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/proc"
)

const (
	startLimit   = 2 * time.Minute
	firstBackoff = 100 * time.Millisecond
	// maxBackoff is also how long a child must run for its backoff to start again.
	maxBackoff = 5 * time.Second
	// stopMargin is what a child gets to exit in, beyond its own grace period.
	stopMargin = 3 * time.Second
	lastLines  = 5
)

// children supervises the `slipway serve` processes.
type children struct {
	executable string
	configFile string
	grace      time.Duration
	scale      map[string]int
	logs       *logs
	log        zerolog.Logger
	// changed holds a signal whenever pids would return something new.
	changed chan struct{}

	cancel      context.CancelFunc
	supervisors sync.WaitGroup

	mu      sync.Mutex
	running map[string][]int
}

func newChildren(o Options, configFile string, grace time.Duration, scale map[string]int) (*children, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, to run it as the four processes: %w", err)
	}
	logs := newLogs(filepath.Join(o.Dir, "logs"), scale, o.Err)
	return &children{
		executable: executable, configFile: configFile, grace: grace + stopMargin, scale: scale,
		logs: logs, log: logs.own(), changed: make(chan struct{}, 1), running: map[string][]int{},
	}, nil
}

// start returns once every child is ready, or as soon as one has failed to start.
func (c *children) start(ctx context.Context) error {
	// Only stop ends the children, so that dev.json goes before they do.
	var supervising context.Context
	supervising, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	total := 0
	for _, count := range c.scale {
		total += count
	}
	results := make(chan error, total)
	for process, count := range c.scale {
		for range count {
			c.supervisors.Go(func() { c.supervise(supervising, process, results) })
		}
	}
	for range total {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-results:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *children) stop() {
	c.cancel()
	c.supervisors.Wait()
	c.logs.close()
}

// pids lists every process, with no pid for one that is down.
func (c *children) pids() map[string][]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	pids := map[string][]int{}
	for process := range c.scale {
		pids[process] = append([]int{}, c.running[process]...)
	}
	return pids
}

// supervise reports how the first start went and, if well, keeps the process running.
func (c *children) supervise(ctx context.Context, process string, first chan<- error) {
	child, err := c.launch(ctx, process)
	if first <- err; err != nil {
		return
	}
	for backoff := time.Duration(0); ; {
		if err == nil {
			started := time.Now()
			err = c.await(ctx, process, child)
			if time.Since(started) > maxBackoff {
				backoff = 0
			}
		}
		if ctx.Err() != nil {
			return
		}
		backoff = min(max(2*backoff, firstBackoff), maxBackoff)
		c.log.Warn().Msgf("restarting in %s: %v", backoff, err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
		child, err = c.launch(ctx, process)
	}
}

// launch returns a child that is ready.
func (c *children) launch(ctx context.Context, process string) (*proc.Process, error) {
	ready, childReady, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ready.Close()
	var last []string
	child, err := proc.Start(proc.Command{
		Path: c.executable,
		Args: []string{c.executable, "serve", process, "--config", c.configFile, "--ready-fd", "3"},
		// The file has the overrides already, and they must not displace dev's own endpoints.
		Env:        slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SLIPWAY_") }),
		ExtraFiles: []*os.File{childReady},
		Output: func(line string) {
			c.logs.write(process, line)
			last = append(last[max(0, len(last)+1-lastLines):], line)
		},
	})
	childReady.Close()
	if err != nil {
		return nil, fmt.Errorf("start the %s: %w", process, err)
	}

	starting, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	context.AfterFunc(starting, func() { ready.Close() })
	if _, err = bufio.NewReader(ready).ReadString('\n'); err == nil {
		c.update(process, func(pids []int) []int { return append(pids, child.PID()) })
		return child, nil
	}
	// The pipe closes before a failing child has said why, so that one is not interrupted.
	select {
	case <-child.Done():
		return nil, fmt.Errorf("the %s could not start (%s); the end of %s:\n%s",
			process, child.Status(), c.logs.path(process), readable(last))
	case <-starting.Done():
		child.Stop(c.grace)
		return nil, fmt.Errorf("the %s was not ready after %s; the end of %s:\n%s", process, startLimit, c.logs.path(process), readable(last))
	}
}

// await returns when the child has exited, and makes it do so when ctx ends.
func (c *children) await(ctx context.Context, process string, child *proc.Process) error {
	select {
	case <-child.Done():
	case <-ctx.Done():
		child.Stop(c.grace)
	}
	c.update(process, func(pids []int) []int {
		return slices.DeleteFunc(pids, func(pid int) bool { return pid == child.PID() })
	})
	return fmt.Errorf("the %s with pid %d ended (%s)", process, child.PID(), child.Status())
}

func (c *children) update(process string, change func(pids []int) []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[process] = change(c.running[process])
	select {
	case c.changed <- struct{}{}:
	default:
	}
}
