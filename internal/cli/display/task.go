package display

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

const (
	barWidth = 22
	// minWidthForBar leaves a narrow terminal's room to the numbers.
	minWidthForBar = 50
)

// Task is one row of a board. It is safe for concurrent use.
type Task struct {
	board *Board
	label string
	// bar is nil off a terminal.
	bar *mpb.Bar
	// slowTimer calls becomeSlow.
	slowTimer *time.Timer

	mu       sync.Mutex
	state    string
	detail   string
	meter    meter
	reported time.Time
	slow     bool
}

// Task adds a row. It must be ended with [Task.End] or [Task.Drop].
func (b *Board) Task(label string) *Task {
	t := &Task{board: b, label: Clean(label), reported: b.now()}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bars != nil {
		// If the terminal is gone, there is no bar and the task prints plain lines.
		t.bar, _ = b.bars.Add(0, nil, mpb.BarFillerTrim(), mpb.PrependDecorators(decor.Any(t.row)))
	}
	t.slowTimer = time.AfterFunc(reportEvery, t.becomeSlow)
	return t
}

// State says what the task is doing. Off a terminal, each change is a line.
func (t *Task) State(state string) {
	state = OneLine(state)
	t.mu.Lock()
	changed := t.state != state
	t.state = state
	t.mu.Unlock()
	if changed && t.bar == nil {
		t.board.Printf("%s  %s", t.label, state)
	}
}

// Detail is passing news, such as a log's latest line. Off a terminal it shows
// only once the task is slow, when it may say why.
func (t *Task) Detail(detail string) {
	t.mu.Lock()
	t.detail = OneLine(detail)
	slow := t.slow
	t.mu.Unlock()
	if slow {
		t.printDetail(OneLine(detail))
	}
}

func (t *Task) becomeSlow() {
	t.mu.Lock()
	t.slow = true
	detail := t.detail
	t.mu.Unlock()
	t.printDetail(detail)
}

func (t *Task) printDetail(detail string) {
	if t.bar == nil && detail != "" {
		t.board.Printf("%s  %s", t.label, detail)
	}
}

// Bytes counts the task's progress. Off a terminal, that is a line every few seconds.
func (t *Task) Bytes(done, total int64) {
	t.mu.Lock()
	now := t.board.now()
	t.meter.record(now, done, total)
	var text string
	if t.bar == nil && now.Sub(t.reported) >= reportEvery {
		t.reported, text = now, t.meter.text(now)
	}
	t.mu.Unlock()
	if text != "" {
		t.board.Printf("%s  %s", t.label, text)
	}
}

// End replaces the row with a line that stays.
func (t *Task) End(result string) {
	t.Drop()
	t.board.Printf("%s  %s", t.label, OneLine(result))
}

// Drop removes the row and says nothing.
func (t *Task) Drop() {
	t.slowTimer.Stop()
	if t.bar != nil {
		t.bar.Abort(true)
	}
}

// row draws the task. mpb cuts it to the terminal's width.
func (t *Task) row(stat decor.Statistics) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.board.now()
	counts := t.meter.text(now)
	if counts == "" {
		return joined(t.label, spinner(now)+" "+t.state, t.detail)
	}
	if t.meter.total <= 0 || stat.AvailableWidth-len(t.label) < minWidthForBar {
		return joined(t.label, spinner(now)+" "+counts, t.state)
	}
	return joined(t.label, gauge(t.meter.done, t.meter.total), counts, t.state)
}

func spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[now.UnixMilli()/redrawEvery.Milliseconds()%int64(len(frames))])
}

func gauge(done, total int64) string {
	var drawn strings.Builder
	// A strings.Builder takes every write.
	_ = mpb.BarStyle().Build().Fill(&drawn, decor.Statistics{
		AvailableWidth: barWidth, Total: total, Current: min(done, total), Completed: done >= total,
	})
	return drawn.String()
}

func joined(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "  ")
}
