package dev

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/term"

	"github.com/slipway-ml/slipway/internal/hostlog"
)

const processLogBytes = 8 << 20

// logs keeps each process's JSON log in a file, and shows it in a readable form.
type logs struct {
	dir     string
	files   map[string]*hostlog.File
	console zerolog.ConsoleWriter
}

func newLogs(dir string, scale map[string]int, out io.Writer) *logs {
	if out == nil {
		out = io.Discard
	}
	l := &logs{dir: dir, files: map[string]*hostlog.File{}, console: newConsole(zerolog.SyncWriter(out))}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		l.console.NoColor = false
	}
	for process := range scale {
		l.files[process] = hostlog.NewFile(l.path(process), processLogBytes)
	}
	return l
}

func newConsole(out io.Writer) zerolog.ConsoleWriter {
	return zerolog.ConsoleWriter{Out: out, NoColor: true, TimeFormat: time.TimeOnly}
}

func (l *logs) path(process string) string { return filepath.Join(l.dir, process+".log") }

// own is the logger of dev itself.
func (l *logs) own() zerolog.Logger {
	return zerolog.New(l.console).With().Timestamp().Str("process", "dev").Logger()
}

func (l *logs) write(process, line string) {
	// A full disk must not stop the child, and the console still gets the line.
	_, _ = io.WriteString(l.files[process], line+"\n")
	show(l.console, line)
}

func (l *logs) close() {
	for _, file := range l.files {
		file.Close()
	}
}

// show prints what is not JSON, such as a panic, as it is.
func show(console zerolog.ConsoleWriter, line string) {
	if strings.HasPrefix(line, "{") {
		if _, err := io.WriteString(console, line); err == nil {
			return
		}
	}
	_, _ = io.WriteString(console.Out, line+"\n")
}

func readable(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		show(newConsole(&text), line)
	}
	return strings.TrimRight(text.String(), "\n")
}
