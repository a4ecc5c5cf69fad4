package promises

import "fmt"

// Rule names what a history must show.
type Rule string

// The rules, which docs/faults.md spells out.
const (
	NoFalseReady    Rule = "no false Ready"
	ExactRevision   Rule = "a revision is exact"
	NothingRedone   Rule = "no finished work redone"
	NothingLost     Rule = "no accepted request lost"
	NewerWins       Rule = "no older revision over a newer one"
	NoStaleWorker   Rule = "no stale worker commits"
	NoHarm          Rule = "nothing hurts a running service"
	NoUnjustFailure Rule = "no failure without a cause"
	NoSecretShown   Rule = "no secret in any output"
)

// Violation is one breach of a rule.
type Violation struct {
	Rule Rule
	What string
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.What }

// report notes a breach.
type report func(format string, args ...any)

var checks = []struct {
	rule  Rule
	check func(*index, report)
}{
	{NoFalseReady, readyRevisionsAnswered},
	{NoFalseReady, readyIsWhatWasAsked},
	{ExactRevision, pinsHold},
	{ExactRevision, replicasRunARevision},
	{NothingRedone, finishedStagesStayFinished},
	{NothingRedone, nothingHappensTwice},
	{NothingRedone, weightsComeOnce},
	{NothingRedone, blobsGoOnce},
	{NothingRedone, podsStartForAGoal},
	{NothingLost, requestsEnd},
	{NothingLost, resultsAreAnnounced},
	{NothingLost, nothingIsLeftOver},
	{NothingLost, lastRequestPrevails},
	{NewerWins, placesFollowAcceptance},
	{NewerWins, revisionsFollowPlaces},
	{NewerWins, onlyLaterRequestsSupersede},
	{NewerWins, goalsMoveForward},
	{NewerWins, answersMoveForward},
	{NoStaleWorker, resultsComeFromHolders},
	{NoHarm, servicesStayUp},
	{NoHarm, servingRevisionsRunAtTheEnd},
	{NoUnjustFailure, failuresHaveCauses},
	{NoUnjustFailure, nothingPanics},
	{NoSecretShown, secretsStayHidden},
}

// Check returns every breach. Its error means that the history cannot be read.
func Check(h *History) (violations []Violation, err error) {
	x, err := read(h)
	if err != nil {
		return nil, err
	}
	for _, c := range checks {
		c.check(x, func(format string, args ...any) {
			violations = append(violations, Violation{c.rule, fmt.Sprintf(format, args...)})
		})
	}
	return violations, nil
}
