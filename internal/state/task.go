package state

import (
	"time"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/pkg/events"
)

const (
	tasksPrefix    = "tasks/"
	receiptsPrefix = "receipts/"
)

// TaskID names one stage's work on one request (plan) or one revision (the rest).
type TaskID struct {
	Stage    events.Stage `json:"stage"`
	Ref      events.Ref   `json:"ref"`
	Request  string       `json:"request,omitempty"`
	Revision int          `json:"revision,omitempty"`
}

func stagePath(stage events.Stage, ref events.Ref) string {
	return string(stage) + "/" + ref.String() + "/"
}

func tasksOf(stage events.Stage, ref events.Ref) string { return tasksPrefix + stagePath(stage, ref) }

func (id TaskID) path() string {
	if id.Request != "" {
		return stagePath(id.Stage, id.Ref) + id.Request
	}
	return stagePath(id.Stage, id.Ref) + padded(id.Revision)
}

func (id TaskID) key() string { return tasksPrefix + id.path() }

func (id TaskID) claimKey() string { return claimsPrefix + id.path() }

// Task is unfinished work. It is written in the transaction that makes the
// work necessary and deleted in the one that finishes or cancels it, so the
// record alone says what is left to do.
type Task struct {
	ID TaskID `json:"id"`
	// Signal is the event that announces the task. For plan it is the request itself.
	Signal Message `json:"signal"`
	// Place is set for plan.
	Place     Place     `json:"place,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`

	Status api.Stage `json:"status"`
	Log    Log       `json:"log,omitempty"`
	// FailingSince starts the retry budget, and NotBefore ends the current backoff.
	FailingSince time.Time `json:"failingSince,omitzero"`
	NotBefore    time.Time `json:"notBefore,omitzero"`
	// Failures counts transient failures, and Crashes the attempts whose worker vanished.
	Failures int `json:"failures,omitempty"`
	Crashes  int `json:"crashes,omitempty"`
}

// Task is nil if the work is finished, cancelled or was never asked for.
func (tx *Tx) Task(id TaskID) *Task { return get[Task](tx, id.key()) }

// PutTask stores a task.
func (tx *Tx) PutTask(t *Task) {
	t.UpdatedAt = tx.Now
	put(tx, t.ID.key(), t)
}

// CancelTask deletes a task. A worker that runs it stops, and cannot commit.
func (tx *Tx) CancelTask(id TaskID) { tx.delete(id.key()) }

// Tasks lists a service's tasks in one stage.
func (tx *Tx) Tasks(stage events.Stage, ref events.Ref) []*Task {
	return list[Task](tx, tasksOf(stage, ref))
}

// AllTasks lists every task, which also spares later reads of tasks their round trips.
func (tx *Tx) AllTasks() []*Task { return list[Task](tx, tasksPrefix) }

// StageTasks lists a stage's tasks.
func (tx *Tx) StageTasks(stage events.Stage) []*Task {
	return list[Task](tx, tasksPrefix+string(stage)+"/")
}

// Claimed reports whether a worker holds the task.
func (tx *Tx) Claimed(id TaskID) bool { return tx.value(id.claimKey()) != nil }

// Receipt is what a finished task leaves, so that a repeat of its signal gets the same answer.
type Receipt struct {
	// SignalID is the CloudEvent id of the task's signal.
	SignalID string   `json:"signalID"`
	Answer   *Message `json:"answer,omitempty"`
}

// Receipt is nil unless the task has finished.
func (tx *Tx) Receipt(id TaskID) *Receipt { return get[Receipt](tx, receiptsPrefix+id.path()) }

// PutReceipt stores a receipt.
func (tx *Tx) PutReceipt(id TaskID, r *Receipt) { put(tx, receiptsPrefix+id.path(), r) }

// CompleteTask replaces a task by its receipt, whose answer is the last message that the transaction sent.
func (tx *Tx) CompleteTask(t *Task) {
	receipt := &Receipt{SignalID: t.Signal.ID}
	if n := len(tx.sent); n > 0 {
		receipt.Answer = &tx.sent[n-1]
	}
	tx.PutReceipt(t.ID, receipt)
	tx.delete(t.ID.key())
}
