package display

import (
	"strings"
	"testing"
	"time"

	"github.com/vbauerster/mpb/v8/decor"
)

const mib = 1 << 20

func TestCleanKeepsOnlyText(t *testing.T) {
	if got := Clean("a\x1b[31mb\x1b[0m\r\u009b\u202e\x00\tc é\n\x1b]0;d\a"); got != "ab\tc é\n]0;d" {
		t.Errorf("got %q", got)
	}
}

func TestPlainBytesComeEveryFewSeconds(t *testing.T) {
	var out strings.Builder
	now := time.Unix(0, 0)
	board := NewBoard(&out)
	board.now = func() time.Time { return now }
	task := board.Task("seed")
	// It resumes at 50 MiB, which must not count as speed.
	for second := range int64(7) {
		task.Bytes((50+2*second)*mib, 100*mib)
		now = now.Add(time.Second)
	}
	task.End("done")
	board.Close()
	want := "seed  56 MiB / 100 MiB, 2.0 MiB/s, 22s left\nseed  62 MiB / 100 MiB, 2.0 MiB/s, 19s left\nseed  done\n"
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
}

func TestPlainDetailsShowOnceATaskIsSlow(t *testing.T) {
	var out strings.Builder
	board := NewBoard(&out)
	task := board.Task("seed")
	task.slowTimer.Stop()
	task.Detail("made the Job")
	task.Detail("its pod cannot be scheduled")
	task.becomeSlow()
	task.Detail("its pod has started")
	task.End("done")
	board.Close()
	if want := "seed  its pod cannot be scheduled\nseed  its pod has started\nseed  done\n"; out.String() != want {
		t.Errorf("got:\n%swant:\n%s", out.String(), want)
	}
}

func TestTerminalRowsAndLastLines(t *testing.T) {
	var out strings.Builder
	board := NewBoard(&out)
	board.draw()
	task := board.Task("seed")
	task.State("running")
	task.Bytes(50*mib, 100*mib)
	if row := task.row(decor.Statistics{AvailableWidth: 80}); !strings.HasPrefix(row, "seed  [=========>----------]  50 MiB / 100 MiB") {
		t.Errorf("the row is %q", row)
	}
	if row := task.row(decor.Statistics{AvailableWidth: 40}); strings.Contains(row, "[") || !strings.Contains(row, "50 MiB") {
		t.Errorf("the narrow row is %q", row)
	}
	task.End("done")
	board.Printf("ready")
	board.Close()
	if !strings.Contains(out.String(), "seed  done\n") || strings.Count(out.String(), "ready\n") != 1 {
		t.Errorf("closing lost a line: %q", out.String())
	}
}
