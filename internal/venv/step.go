package venv

import (
	"bufio"
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/proc"
)

// stopGrace is short, since what a stopped installer leaves is thrown away.
const stopGrace = 200 * time.Millisecond

var (
	// outage is how pip's log and uv say that an index did not answer.
	outage = regexp.MustCompile(`(?i)Could not fetch URL .*(connection error|timed out|too many 5\d\d|: (5\d\d|429) )|ReadTimeoutError|Max retries exceeded|IncompleteRead` +
		`|HTTP error (5\d\d|429)|HTTP status server error|429 Too Many Requests|error sending request|operation timed out`)
	refusal     = regexp.MustCompile(`(?i)40[13] Client Error|HTTP error 40[13]|401 Unauthorized|403 Forbidden`)
	certificate = regexp.MustCompile(`CERTIFICATE_VERIFY_FAILED|invalid peer certificate`)
)

// step runs one program of a build.
type step struct {
	// what finishes the sentence "... failed".
	what string
	env  environment
	dir  string
	log  func(string)
	// lock is held by the program too, so that no other builder starts while an orphan still writes.
	lock *os.File
	// details is a file in which the program says more than it prints.
	details string
	mask    steps.Mask
}

// symptoms are what a failed program said of the cause.
type symptoms struct{ outage, refused, untrusted, full bool }

func (s *symptoms) see(line string) {
	s.outage = s.outage || outage.MatchString(line)
	s.refused = s.refused || refusal.MatchString(line)
	s.untrusted = s.untrusted || certificate.MatchString(line)
	s.full = s.full || strings.Contains(line, "No space left on device")
}

func (s step) run(ctx context.Context, args ...string) error {
	var (
		tail steps.Tail
		seen symptoms
	)
	c := proc.Command{Path: args[0], Args: args, Env: s.env.list(), Dir: s.dir, Output: func(line string) {
		seen.see(line)
		if line = s.mask.Clean(line); line == "" {
			return
		}
		tail.Add(line)
		if s.log != nil {
			s.log(line)
		}
	}}
	if s.lock != nil {
		c.ExtraFiles = []*os.File{s.lock}
	}
	p, err := proc.Start(c)
	if err != nil {
		return fault.Permanent(fault.EngineUnavailable, "%s failed: %w", s.what, err)
	}
	select {
	case <-p.Done():
	case <-ctx.Done():
		p.Stop(stopGrace)
		return ctx.Err()
	}
	if p.Status() == "exit status 0" {
		return nil
	}
	if file, err := os.Open(s.details); err == nil {
		defer file.Close()
		for lines := bufio.NewScanner(file); lines.Scan(); {
			seen.see(lines.Text())
		}
	}
	return s.failure(p.Status(), seen, tail)
}

func (s step) failure(status string, seen symptoms, tail steps.Tail) error {
	// An extra index may refuse every package that it lacks, so a refusal counts only if the program ended on it.
	last := strings.Join(tail, "\n")
	refused := refusal.MatchString(last) || seen.refused && strings.Contains(last, "No matching distribution")
	switch {
	case seen.full:
		return fault.Permanent(fault.NoSpace, "%s failed, since the disk is full; free some space, then replay%s", s.what, tail)
	case seen.untrusted:
		return fault.Permanent(fault.BuildFailed, "%s failed, since a server's certificate is not trusted; name its authority in PIP_CERT%s", s.what, tail)
	case seen.outage:
		return fault.Transient(fault.SourceUnavailable, "%s failed, since a server does not answer; check the network and the package index%s", s.what, tail)
	case refused:
		return fault.Permanent(fault.BuildFailed, "%s failed, and a package index refused access; check its credentials%s", s.what, tail)
	}
	return fault.Permanent(fault.BuildFailed, "%s failed (%s)%s", s.what, status, tail)
}
