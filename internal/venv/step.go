package venv

import (
	"bufio"
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/proc"
)

const (
	tailLines = 12
	// stopGrace is short, since what a stopped installer leaves is thrown away.
	stopGrace = 200 * time.Millisecond
	// minSecretBytes spares text such as "1" or "true", which would be hidden everywhere.
	minSecretBytes = 5
)

var (
	// outage is how pip's log and uv say that an index did not answer.
	outage = regexp.MustCompile(`(?i)Could not fetch URL .*(connection error|timed out|too many 5\d\d|: (5\d\d|429) )|ReadTimeoutError|Max retries exceeded|IncompleteRead` +
		`|HTTP error (5\d\d|429)|HTTP status server error|429 Too Many Requests|error sending request|operation timed out`)
	refusal     = regexp.MustCompile(`(?i)40[13] Client Error|HTTP error 40[13]|401 Unauthorized|403 Forbidden`)
	certificate = regexp.MustCompile(`CERTIFICATE_VERIFY_FAILED|invalid peer certificate`)
	urlLogin    = regexp.MustCompile(`://[^/\s]+@`)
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
	secrets []string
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
		tail []string
		seen symptoms
	)
	c := proc.Command{Path: args[0], Args: args, Env: s.env.list(), Dir: s.dir, Output: func(line string) {
		seen.see(line)
		if line = s.redact(line); strings.TrimSpace(line) == "" {
			return
		}
		tail = append(tail[max(len(tail)-tailLines+1, 0):], strings.ToValidUTF8(line[:min(len(line), 500)], ""))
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
	return s.failure(p.Status(), seen, strings.Join(tail, "\n"))
}

func (s step) failure(status string, seen symptoms, tail string) error {
	switch {
	case seen.full:
		return fault.Permanent(fault.NoSpace, "%s failed, since the disk is full; free some space, then replay:\n%s", s.what, tail)
	case seen.untrusted:
		return fault.Permanent(fault.BuildFailed, "%s failed, since a server's certificate is not trusted; name its authority in PIP_CERT:\n%s", s.what, tail)
	case seen.refused:
		return fault.Permanent(fault.BuildFailed, "%s failed, and a package index refused access; check its credentials:\n%s", s.what, tail)
	case seen.outage:
		return fault.Transient(fault.SourceUnavailable, "%s failed, since a server does not answer; check the network and the package index:\n%s", s.what, tail)
	}
	return fault.Permanent(fault.BuildFailed, "%s failed (%s):\n%s", s.what, status, tail)
}

func (s step) redact(line string) string {
	for _, secret := range s.secrets {
		for part := range strings.Lines(secret) {
			if part = strings.TrimSpace(part); len(part) >= minSecretBytes {
				line = strings.ReplaceAll(line, part, "****")
			}
		}
	}
	return urlLogin.ReplaceAllString(line, "://****@")
}
