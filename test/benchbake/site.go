package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/slipway-ml/slipway/test/benchwork"
)

// site is one run's directory, its processes and its empty registry.
type site struct {
	work
	ctx         context.Context
	dir         string
	env         []string
	registry    string
	registryPID int
	started     []*exec.Cmd
	// clientCPU is the seconds that the commands which have ended took.
	clientCPU float64
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) open() error {
	if err := os.MkdirAll(s.path("tmp"), 0o755); err != nil {
		return err
	}
	s.env = append(benchwork.Environment(s.path("home"), s.origin), "TMPDIR="+s.path("tmp"))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.registry = free.Addr().String()
	free.Close()
	settings := fmt.Appendf(nil, "{version: 0.1, log: {level: error}, http: {addr: %q}, storage: {filesystem: {rootdirectory: %q}}}", s.registry, s.path("registry"))
	if err := os.WriteFile(s.path("registry.yaml"), settings, 0o644); err != nil {
		return err
	}
	s.registryPID, err = s.start(func() error {
		conn, err := net.Dial("tcp", s.registry)
		if err == nil {
			conn.Close()
		}
		return err
	}, "docker-registry", "serve", s.path("registry.yaml"))
	return err
}

func (s *site) close() {
	for _, cmd := range slices.Backward(s.started) {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		late := time.AfterFunc(20*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait() // The signal is what ends it.
		late.Stop()
	}
	os.RemoveAll(s.dir)
}

// start runs a server until the site is closed, and waits until it is ready.
func (s *site) start(ready func() error, program string, args ...string) (pid int, err error) {
	log, err := os.Create(s.path(filepath.Base(program) + ".log"))
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = s.env, log, log
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	s.started = append(s.started, cmd)
	for began := time.Now(); s.ctx.Err() == nil && time.Since(began) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
		if err = ready(); err == nil {
			return cmd.Process.Pid, nil
		}
	}
	said, _ := os.ReadFile(log.Name())
	return 0, fmt.Errorf("%s did not get ready (%w):\n%s", program, err, said)
}

func (s *site) run(program string, args ...string) ([]byte, error) {
	var said bytes.Buffer
	cmd := exec.CommandContext(s.ctx, program, args...)
	cmd.Env, cmd.Stderr = s.env, &said
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", program, err, out, &said)
	}
	s.clientCPU += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return out, nil
}

var blobCommitted = regexp.MustCompile(`"PUT /v2/\S+/blobs/uploads/\S+digest=sha256(?::|%3A)([0-9a-f]{64})`)

// layersPushed counts the uploads in the registry's log whose blobs are tar or gzip, unlike configs and listings.
func (s *site) layersPushed() (count int) {
	log, _ := os.ReadFile(s.path("docker-registry.log"))
	for _, match := range blobCommitted.FindAllSubmatch(log, -1) {
		head := make([]byte, 512)
		if f, err := os.Open(s.path(fmt.Sprintf("registry/docker/registry/v2/blobs/sha256/%.2s/%[1]s/data", match[1]))); err == nil {
			_, _ = f.Read(head)
			f.Close()
		}
		if bytes.HasPrefix(head, []byte{0x1f, 0x8b}) || bytes.HasPrefix(head[257:], []byte("ustar")) {
			count++
		}
	}
	return count
}
