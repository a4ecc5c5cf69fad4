//go:build e2e && linux

package faults

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/test/faults/promises"
	"github.com/slipway-ml/slipway/test/rig"
)

// journal gathers the history, and beside it one log of all processes and faults for whoever must find a cause.
type journal struct {
	mu      sync.Mutex
	history promises.History
	log     strings.Builder
}

func (j *journal) write(change func(*promises.History)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.history)
}

func (j *journal) notef(who, format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(&j.log, "%s %-11s %s\n", time.Now().Format("15:04:05.000"), who, fmt.Sprintf(format, args...))
}

func (j *journal) line(n *node, pid int, text string) {
	j.notef(n.name, "%s", text)
	if n.process != "" {
		j.write(func(h *promises.History) {
			h.Logs = append(h.Logs, promises.LogLine{PID: pid, Seen: time.Now(), Text: text})
		})
	}
}

func (j *journal) exit(n *node, pid int, cause error) {
	j.notef(n.name, "process %d ended: %v", pid, cause)
	if n.process != "" {
		j.write(func(h *promises.History) { h.Exits[pid] = time.Now() })
	}
}

func (j *journal) output(name string, text []byte) {
	j.write(func(h *promises.History) {
		h.Outputs = append(h.Outputs, promises.Output{Name: name, Text: string(text)})
	})
}

// keep saves what a failed run leaves to go by.
func (j *journal) keep(t testing.TB) {
	j.mu.Lock()
	defer j.mu.Unlock()
	dir := filepath.Join(*keepFlag, t.Name())
	if *keepFlag == "" {
		dir = must(os.MkdirTemp("", "slipway-faults-"))
	}
	history := j.history
	history.Logs, history.Outputs = nil, nil
	rig.WriteFile(t, filepath.Join(dir, "history.json"), must(json.Marshal(history)))
	rig.WriteFile(t, filepath.Join(dir, "log"), j.log.String())
	t.Logf("the history and the log are in %s", dir)
}
