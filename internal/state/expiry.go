package state

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// EachHistory visits each service's revisions, oldest first.
func (s *Store) EachHistory(ctx context.Context, visit func([]*revision.Revision) error) error {
	var history []*revision.Revision
	err := each(ctx, s, "revisions/", func(_ string, rev *revision.Revision) (err error) {
		if len(history) > 0 && history[0].Ref != rev.Ref {
			err, history = visit(history), nil
		}
		history = append(history, rev)
		return err
	})
	if err != nil || len(history) == 0 {
		return err
	}
	return visit(history)
}

// Logged returns, for each service, the numbers of the revisions that have a log.
func (s *Store) Logged(ctx context.Context) (map[events.Ref]map[int]bool, error) {
	logged := map[events.Ref]map[int]bool{}
	err := s.scan(ctx, "logs/", 0, func(key string, _ []byte) error {
		if parts := strings.Split(key, "/"); len(parts) == 6 {
			ref := events.Ref{Namespace: parts[1], Kind: parts[2], Name: parts[3]}
			if logged[ref] == nil {
				logged[ref] = map[int]bool{}
			}
			number, _ := strconv.Atoi(parts[4]) // no revision has the number 0
			logged[ref][number] = true
		}
		return nil
	}, clientv3.WithKeysOnly())
	return logged, err
}

// DeleteRevision forgets one revision, with its logs and receipts.
func (tx *Tx) DeleteRevision(ref events.Ref, number int) {
	tx.delete(revisionsPrefix(ref) + padded(number))
	tx.DeleteLogs(ref, number)
	for _, stage := range events.Stages()[1:] {
		tx.delete(receiptsPrefix + TaskID{Stage: stage, Ref: ref, Revision: number}.path())
	}
}

// DeleteLogs forgets the logs of a revision's stages.
func (tx *Tx) DeleteLogs(ref events.Ref, number int) {
	tx.delete(logsPrefix(ref) + padded(number) + "/")
}

// EachRequest visits every request.
func (s *Store) EachRequest(ctx context.Context, visit func(*Request) error) error {
	return each(ctx, s, "requests/", func(_ string, r *Request) error { return visit(r) })
}

// DeleteRequest forgets an idempotency key, with its receipt.
func (tx *Tx) DeleteRequest(ref events.Ref, key string) {
	tx.delete(requestKey(ref.Namespace, key))
	tx.delete(receiptsPrefix + TaskID{Stage: events.StagePlan, Ref: ref, Request: key}.path())
}

// Found is a record that a scan came upon.
type Found[T any] struct {
	// Name is the rest of its key. For a record of a namespace it starts with that and a slash.
	Name   string
	Record *T
	prefix string
}

// Again reads the record in a transaction. It is nil if it has gone.
func (f Found[T]) Again(tx *Tx) *T { return get[T](tx, f.prefix+f.Name) }

// Delete forgets it.
func (f Found[T]) Delete(tx *Tx) { tx.delete(f.prefix + f.Name) }

// Table is all the records of one kind.
type Table[T any] struct{ prefix string }

// Pushed is what the records of a layer and of a model's image say of its place in a registry.
type Pushed struct {
	// Image is set for a model, and Repository for a layer.
	Image      string `json:"image"`
	Repository string `json:"repository"`
	Digest     string `json:"digest"`
}

// The tables whose records stand alone.
var (
	Vouchers  = Table[Voucher]{vouchersPrefix}
	Externals = Table[External]{"external/"}
	Hosts     = Table[[]events.Ref]{hostKey("")}
	Images    = Table[revision.Image]{"images/"}
	Weights   = Table[Pushed]{layersPrefix}
)

// Each visits the table's records.
func (t Table[T]) Each(ctx context.Context, s *Store, visit func(Found[T]) error) error {
	return each(ctx, s, t.prefix, func(name string, record *T) error { return visit(Found[T]{name, record, t.prefix}) })
}

// Stale reports whether a result came too long ago for a first use.
func (e *External) Stale(now time.Time) bool { return now.Sub(e.At) > externalLife }

// Compact drops etcd's history before a version, for every key and not only Slipway's.
func (s *Store) Compact(ctx context.Context, version int64) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := s.client.Compact(ctx, version); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		return fmt.Errorf("compact etcd (set retention.etcdHistory to forever if another does that): %w", err)
	}
	return nil
}
