package compat

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fixture is the directory of one version. The types below are those of its files, so they may only grow.
type fixture string

const (
	// recordsFile is etcd as a crash left it, and passingFile has earlier values of what is soon deleted or changed.
	recordsFile, passingFile = "records.jsonl", "passing.jsonl"
	streamFile, messagesFile = "stream.jsonl", "messages.jsonl"
	// filesFile has the model stores, the registry and what else `slipway dev` keeps in its directory.
	filesFile     = "files.jsonl"
	outputsFile   = "outputs.jsonl"
	documentsFile = "documents.jsonl"
	surfaceFile   = "surface.txt"
	backupFile    = "backup.tar.gz"
	projectDir    = "project"
)

// Stand-ins for what belongs to one run.
const (
	dirMark     = "@DIR@"
	projectMark = "@PROJECT@"
	tokenMark   = "@TOKEN@"
)

type keyValue struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

type stream struct {
	Created   time.Time              `json:"created"`
	Stopped   time.Time              `json:"stopped"`
	Config    jetstream.StreamConfig `json:"config"`
	Consumers []consumer             `json:"consumers"`
}

type consumer struct {
	Config jetstream.ConsumerConfig `json:"config"`
	// Acked is the sequence up to which it has finished.
	Acked uint64 `json:"acked"`
}

type message struct {
	Subject string          `json:"subject"`
	Header  nats.Header     `json:"header"`
	Event   json.RawMessage `json:"event"`
}

type file struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode,omitempty"`
	Link string      `json:"link,omitempty"`
	// Modified is in Unix time. A store tells by it that a file is unchanged.
	Modified int64 `json:"modified,omitempty"`
	// Text is the content, or Bytes if that is not UTF-8.
	Text  string `json:"text,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`
}

// output is what a command printed with -o json.
type output struct {
	Args   []string          `json:"args"`
	Values []json.RawMessage `json:"values"`
	// Exact means that it only shows stored data, so that the values must stay too, and not just their types.
	Exact bool `json:"exact,omitempty"`
}

type document struct {
	Name     string          `json:"name"`
	Text     string          `json:"text"`
	Parsed   json.RawMessage `json:"parsed"`
	Defaults json.RawMessage `json:"defaults"`
}

func (f fixture) path(name string) string { return filepath.Join(string(f), name) }

func asRecorded(text string) string { return text }

// read decodes a file's lines, once edit has had its text.
func read[T any](f fixture, name string, edit func(string) string) []T {
	return must(values[T](edit(string(must(os.ReadFile(f.path(name)))))))
}

func write[T any](f fixture, name string, edit func(string) string, lines []T) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		must(0, encoder.Encode(line))
	}
	must(0, os.WriteFile(f.path(name), []byte(edit(text.String())), 0o644))
}
