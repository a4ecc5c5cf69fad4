package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/slipway-ml/slipway/internal/cli/display"
	"github.com/slipway-ml/slipway/internal/fault"
)

// fields is a block of "Name: value" lines whose values line up.
type fields []struct{ name, value string }

// add leaves out an empty value.
func (f *fields) add(name, value string) {
	if value = strings.TrimRight(value, "\n"); value != "" {
		*f = append(*f, struct{ name, value string }{name + ":", value})
	}
}

func (f fields) String() string {
	width := 0
	for _, field := range f {
		width = max(width, len(field.name)+1)
	}
	lines := make([]string, len(f))
	for i, field := range f {
		lines[i] = fmt.Sprintf("%-*s%s", width, field.name, strings.ReplaceAll(field.value, "\n", "\n"+strings.Repeat(" ", width)))
	}
	return strings.Join(lines, "\n")
}

func (f fields) indented() string { return "  " + strings.ReplaceAll(f.String(), "\n", "\n  ") }

// printTable lines up rows, the first of which is the heading. An empty cell is a dash, so that awk can count.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = display.OneLine(cell); row[i] == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// because joins a reason and its message, either of which may be missing.
func because(reason fault.Reason, message string) string {
	if reason == "" || message == "" {
		return string(reason) + message
	}
	return string(reason) + ": " + message
}
