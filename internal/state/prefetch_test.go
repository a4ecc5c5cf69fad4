package state

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/testkit"
)

func TestAPrefetchFixesTheSnapshotAndKeepsToIt(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	update(t, s, func(tx *Tx) {
		tx.PutService(&Service{Ref: iris, Newest: 1})
		tx.PutApplicant(iris, &Applicant{Model: "first"})
	})
	update(t, s, func(tx *Tx) {
		tx.PrefetchOwned(iris, 0)
		update(t, s, func(tx *Tx) {
			tx.PutService(&Service{Ref: iris, Newest: 2})
			tx.PutApplicant(iris, &Applicant{Model: "second"})
			tx.PutRevision(&revision.Revision{Ref: iris, Number: 1})
			tx.PutRevision(&revision.Revision{Ref: iris, Number: 2})
		})
		if tx.Revision(iris, 1) != nil {
			t.Error("a read after it saw a later write")
		}
		if tx.PrefetchOwned(iris, 2); tx.Revision(iris, 2) != nil {
			t.Error("a second one saw a later write")
		}
		if newest, applicants := tx.Service(iris).Newest, tx.Applicants(iris); newest != 1 || len(applicants) != 1 {
			t.Errorf("it has revision %d and %d applicants, want one of each", newest, len(applicants))
		}
	})
}

func TestACommitDependsOnWhatWasPrefetchedOnlyIfThatIsRead(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	for read, want := range map[bool]int{false: 1, true: 2} {
		tries := 0
		update(t, s, func(tx *Tx) {
			if tx.PrefetchOwned(iris, 0); read {
				tx.Service(iris)
			}
			if tries++; tries == 1 {
				update(t, s, func(tx *Tx) { tx.PutService(&Service{Ref: iris}) })
			}
			tx.PutApplicant(iris, &Applicant{Model: "first"})
		})
		if tries != want {
			t.Errorf("with read = %v it ran %d times, want %d", read, tries, want)
		}
	}
}
