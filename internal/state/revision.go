package state

import (
	"fmt"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// padded makes keys sort as their numbers do.
func padded(number int) string { return fmt.Sprintf("%010d", number) }

func revisionsPrefix(ref events.Ref) string { return "revisions/" + ref.String() + "/" }

func revisionKey(ref events.Ref, number int) string { return revisionsPrefix(ref) + padded(number) }

func logsPrefix(ref events.Ref) string { return "logs/" + ref.String() + "/" }

func logKey(ref events.Ref, number int, stage events.Stage) string {
	return logsPrefix(ref) + padded(number) + "/" + string(stage)
}

func imageKey(namespace, inputs string) string { return "images/" + namespace + "/" + inputs }

// Revision is nil if there is none of that number.
func (tx *Tx) Revision(ref events.Ref, number int) *revision.Revision {
	if number == 0 {
		return nil
	}
	return get[revision.Revision](tx, revisionKey(ref, number))
}

// PutRevision stores a revision.
func (tx *Tx) PutRevision(r *revision.Revision) {
	if r.Component != "" {
		panic("a part of a graph would take the place of its whole")
	}
	put(tx, revisionKey(r.Ref, r.Number), r)
}

// Revisions lists a service's revisions, oldest first.
func (tx *Tx) Revisions(ref events.Ref) []*revision.Revision {
	return list[revision.Revision](tx, revisionsPrefix(ref))
}

// DeleteRevisions forgets a service's revisions, with their logs and receipts.
// Its requests stay, so that a repeat of an old one revives nothing.
func (tx *Tx) DeleteRevisions(ref events.Ref) {
	tx.delete(revisionsPrefix(ref))
	tx.delete(logsPrefix(ref))
	for _, stage := range events.Stages()[1:] {
		tx.delete(receiptsPrefix + stagePath(stage, ref))
	}
}

// Log returns the end of a stage's log.
func (tx *Tx) Log(ref events.Ref, number int, stage events.Stage) Log {
	if log := get[Log](tx, logKey(ref, number, stage)); log != nil {
		return *log
	}
	return nil
}

// PutLog replaces a stage's log.
func (tx *Tx) PutLog(ref events.Ref, number int, stage events.Stage, log Log) {
	put(tx, logKey(ref, number, stage), &log)
}

// Image returns what a build in the namespace made of these inputs before, or nil.
func (tx *Tx) Image(namespace, inputs string) *revision.Image {
	return get[revision.Image](tx, imageKey(namespace, inputs))
}

// PutImage remembers the result of a build.
func (tx *Tx) PutImage(namespace, inputs string, image revision.Image) {
	put(tx, imageKey(namespace, inputs), &image)
}
