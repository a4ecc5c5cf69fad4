package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// sample is one first build, and one more after an edit.
type sample struct {
	wall, cpu, registryCPU float64
	rssMiB, writtenMiB     float64
	editWall, editLayers   float64
}

func (b *builder) installed() bool {
	for _, program := range b.needs {
		if _, err := exec.LookPath(program); err != nil {
			fmt.Fprintf(os.Stderr, "leaving out %s: %v\n", b.name, err)
			return false
		}
	}
	return true
}

func (b *builder) measure(ctx context.Context, w work, dir string) error {
	s := &site{work: w, ctx: ctx, dir: dir}
	defer s.close()
	code := filepath.Join(w.context, "src", "server.py")
	if err := os.WriteFile(code, []byte("print(1)\n"), 0o644); err != nil {
		return err
	}
	if err := s.open(); err != nil {
		return err
	}
	r, err := b.start(s)
	if err != nil {
		return err
	}
	timed := func() (float64, error) {
		syscall.Sync()
		began := time.Now()
		err := r.build()
		return time.Since(began).Seconds(), err
	}
	var m sample
	cpu, written := s.clientCPU+cpuSeconds(r.pids...), procSum("io", "write_bytes:", r.pids...)
	if m.wall, err = timed(); err != nil {
		return err
	}
	m.cpu, m.registryCPU = s.clientCPU+cpuSeconds(r.pids...)-cpu, cpuSeconds(s.registryPID)
	// Unlike a look at the directories, this counts files that have no name or are gone again.
	m.writtenMiB = (procSum("io", "write_bytes:", r.pids...) - written) / (1 << 20)

	before := s.layersPushed()
	if err := os.WriteFile(code, []byte("print(1, 2)\n"), 0o644); err != nil {
		return err
	}
	if m.editWall, err = timed(); err != nil {
		return err
	}
	m.editLayers, m.rssMiB = float64(s.layersPushed()-before), procSum("status", "VmHWM:", r.mover)/(1<<10)
	fmt.Fprintf(os.Stderr, "%-24s %6.2f s, then %.2f s\n", b.name, m.wall, m.editWall)
	b.samples = append(b.samples, m)
	return nil
}

// procSum adds up the number after a label in a file of each process.
func procSum(file, label string, pids ...int) float64 {
	return sumOver(pids, file, label, 0)
}

func cpuSeconds(pids ...int) float64 {
	const user, system, ticksPerSecond = 11, 12, 100
	return (sumOver(pids, "stat", ") ", user) + sumOver(pids, "stat", ") ", system)) / ticksPerSecond
}

// sumOver is NaN if a process is gone, so that no target counts as met.
func sumOver(pids []int, file, after string, field int) (sum float64) {
	for _, pid := range pids {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		_, rest, _ := strings.Cut(string(text), after)
		fields := strings.Fields(rest)
		if len(fields) <= field {
			return math.NaN()
		}
		value, _ := strconv.ParseFloat(fields[field], 64)
		sum += value
	}
	return sum
}
