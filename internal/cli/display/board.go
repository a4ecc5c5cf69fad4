// Package display shows work in progress: as live bars on a terminal, and as plain lines elsewhere.
package display

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

const (
	redrawEvery = 100 * time.Millisecond
	// reportEvery spaces the plain lines that count bytes.
	reportEvery = 3 * time.Second
)

// Board shows tasks that run side by side, below the lines that stay. It is safe for concurrent use.
type Board struct {
	now func() time.Time

	mu sync.Mutex
	w  io.Writer
	// bars is nil off a terminal, and once the board is closed.
	bars   *mpb.Progress
	redraw chan any
	stop   chan struct{}
}

// NewBoard starts a board. Nothing else may write to w until it is closed.
func NewBoard(w io.Writer) *Board {
	b := &Board{w: w, now: time.Now}
	if canDraw(w) {
		b.draw()
	}
	return b
}

func canDraw(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	// The terminals of some CI systems have no size, and no bar would fit.
	width, height, err := term.GetSize(int(f.Fd()))
	return err == nil && width > 0 && height > 0
}

func (b *Board) draw() {
	console := cupwriter.New(frames{b.w}, false)
	if f, ok := b.w.(*os.File); ok {
		console.SetTermFd(int(f.Fd()))
	}
	b.redraw, b.stop = make(chan any, 1), make(chan struct{})
	b.bars = mpb.New(mpb.WithConsoleWriter(console), mpb.WithManualRefresh(b.redraw))
	go func() {
		for tick := time.Tick(redrawEvery); ; {
			select {
			case <-b.stop:
				return
			case <-tick:
				select {
				case b.redraw <- nil:
				default:
				}
			}
		}
	}()
}

// frames starts each frame in the first column, since the terminal's echo of ^C moves the cursor.
type frames struct{ w io.Writer }

func (f frames) Write(p []byte) (int, error) {
	n, err := f.w.Write(append([]byte{'\r'}, p...))
	return max(n-1, 0), err
}

// Printf writes a line that stays.
func (b *Board) Printf(format string, args ...any) {
	line := Clean(fmt.Sprintf(format, args...)) + "\n"
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bars != nil {
		if _, err := io.WriteString(b.bars, line); err == nil {
			return
		}
	}
	_, _ = io.WriteString(b.w, line) // progress that cannot be shown stops nothing
}

// Result writes a line to out, without tearing the bars if out shares their terminal.
func (b *Board) Result(out io.Writer, line string) error {
	if IsTerminal(out) && IsTerminal(b.w) {
		b.Printf("%s", line)
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := io.WriteString(out, line+"\n")
	return err
}

// Close writes what is pending. Every task must have ended. Later lines are written plainly.
func (b *Board) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bars == nil {
		return
	}
	close(b.stop)
	// An ended bar takes two frames to go, and one more request may sit in the channel.
	for range 3 {
		select {
		case b.redraw <- nil:
		case <-time.After(time.Second): // the terminal is gone
		}
	}
	b.bars.Shutdown()
	b.bars = nil
}
