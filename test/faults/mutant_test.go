//go:build e2efull && linux

package faults

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/test/faults/promises"
	"github.com/slipway-ml/slipway/test/rig"
)

// mutant compiles slipway with one line of one file replaced. The checkout stays as it is.
func mutant(t *testing.T, file, line, with string) (binary string) {
	dir, file := t.TempDir(), filepath.Join(rig.Root(), file)
	source := string(must(os.ReadFile(file)))
	if strings.Count(source, line) != 1 {
		t.Fatalf("%s does not hold this once: %s", file, line)
	}
	changed := rig.WriteFile(t, filepath.Join(dir, "changed.go"), strings.Replace(source, line, with, 1))
	overlay := rig.WriteFile(t, filepath.Join(dir, "overlay.json"), must(json.Marshal(map[string]map[string]string{"Replace": {file: changed}})))
	binary = filepath.Join(dir, "slipway")
	if err := compile("-overlay", overlay, "-o", binary, "./cmd/slipway"); err != nil {
		t.Fatal(err)
	}
	return binary
}

func breaks(t *testing.T, binary string, rule promises.Rule) {
	violations := run(t, binary, newOnHost, 300, 100)
	if !slices.ContainsFunc(violations, func(v promises.Violation) bool { return v.Rule == rule }) {
		t.Errorf("the checker has found nothing against %q", rule)
	}
	t.Logf("%d violations, among them: %q", len(violations), violations[:min(len(violations), 5)])
}

func TestTheCheckerFailsWithoutFencing(t *testing.T) {
	breaks(t, mutant(t, "internal/state/claim.go", "		return ErrFenced\n", "		return nil\n"), promises.NoStaleWorker)
}

// Events are still published after each commit. They are only not kept until that has worked.
func TestTheCheckerFailsWithoutTheOutbox(t *testing.T) {
	breaks(t, mutant(t, "internal/state/outbox.go", "	put(tx, outboxPrefix+m.ID, &outgoing{Message: m, Index: len(tx.sent)})\n", ""), promises.NothingLost)
}
