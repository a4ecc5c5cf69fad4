package state

import (
	"slices"
	"strings"
)

const (
	logLines     = 50
	logLineBytes = 400
	messageBytes = 4000
)

// Log is the end of a stage's log, kept short because it lives in etcd.
type Log []string

// Append returns the log with the lines added and the oldest dropped.
func (l Log) Append(lines ...string) Log {
	l = slices.Clone(l)
	for _, line := range lines {
		l = append(l, clip(line, logLineBytes))
	}
	return l[max(0, len(l)-logLines):]
}

// Clip bounds a message that will be stored or sent in an event.
func Clip(message string) string { return clip(message, messageBytes) }

// ClipLine bounds a text of which one record may hold many.
func ClipLine(text string) string { return clip(text, logLineBytes) }

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
