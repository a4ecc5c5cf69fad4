// Package fault classifies failures, so that the stage loop knows whether to
// give up, retry or wait, and users get a stable reason with each.
package fault

import (
	"errors"
	"fmt"
	"syscall"
	"time"
)

// Kind says what to do about a failure.
type Kind int

// The kinds. The zero value retries, since an unclassified error may well pass.
const (
	KindTransient Kind = iota
	KindPermanent
	KindWaiting
)

// Error is a classified failure. Its text is for users: the cause, then what to do.
type Error struct {
	Kind   Kind
	Reason Reason
	// After is the earliest sensible time to try again, such as an origin's Retry-After.
	After time.Duration
	err   error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Permanent is a failure that trying again cannot mend.
func Permanent(reason Reason, format string, args ...any) *Error {
	return &Error{Kind: KindPermanent, Reason: reason, err: fmt.Errorf(format, args...)}
}

// Transient is a failure that may pass.
func Transient(reason Reason, format string, args ...any) *Error {
	return &Error{Kind: KindTransient, Reason: reason, err: fmt.Errorf(format, args...)}
}

// Waiting means that something else must happen first. It uses no attempt.
func Waiting(reason Reason, after time.Duration, format string, args ...any) *Error {
	return &Error{Kind: KindWaiting, Reason: reason, After: after, err: fmt.Errorf(format, args...)}
}

// Of classifies a non-nil error, keeping the text of whatever wraps an [Error].
func Of(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return &Error{Kind: known.Kind, Reason: known.Reason, After: known.After, err: err}
	}
	if errors.Is(err, syscall.EMFILE) {
		err = fmt.Errorf("%w; raise the hard limit (ulimit -Hn), or run more processes of this stage", err)
	}
	return &Error{Kind: KindTransient, Reason: InternalError, err: err}
}
