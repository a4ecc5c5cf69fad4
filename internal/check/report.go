package check

import (
	"context"
	"slices"
	"sync"

	"github.com/slipway-ml/slipway/internal/api"
)

// report gathers every check's lines, in the order of [checks].
func (s *site) report(ctx context.Context) []api.Check {
	var lines, standIns []api.Check
	theirs := make([][]api.Check, len(Processes))
	var asking sync.WaitGroup
	asking.Go(func() { lines = s.runAll(ctx, s.of("")) })
	asking.Go(func() { standIns = s.runAll(ctx, s.orphans()) })
	for i, process := range Processes {
		asking.Go(func() { theirs[i] = s.linesOf(ctx, process) })
	}
	asking.Wait()
	lines = append(lines, standIns...)
	for i, process := range Processes {
		for _, line := range theirs[i] {
			lines = merge(lines, line, process)
		}
	}
	slices.SortStableFunc(lines, func(a, b api.Check) int { return place(a) - place(b) })
	return lines
}

// place puts last a line that only a newer process knows.
func place(line api.Check) int {
	if i := slices.IndexFunc(checks, func(c check) bool { return c.name == line.Name }); i >= 0 {
		return i
	}
	return len(checks)
}

// orphans lists the checks that a command runs itself, since a process that should does not answer.
func (s *site) orphans() []check {
	if s.process != "" {
		return nil // one process may well be kept from what another needs
	}
	return slices.DeleteFunc(slices.Clone(checks), func(c check) bool {
		return !c.applies(s) || !slices.ContainsFunc(c.by, func(process string) bool { return s.find(process) == nil })
	})
}

func (s *site) linesOf(ctx context.Context, process string) (lines []api.Check) {
	if process == s.process {
		return s.runAll(ctx, s.of(process))
	}
	why := skipped("the process does not answer")
	if one := s.find(process); one != nil {
		answer, err := s.ask(ctx, *one)
		if err == nil {
			return answer
		}
		why = failed("the process did not finish its checks: %v", err).fix("look at its log, and run the command again")
	} else if s.process == "" {
		return nil
	}
	for _, c := range s.of(process) {
		lines = append(lines, why.line(c))
	}
	return lines
}

// merge has processes that found the same share a line.
func merge(lines []api.Check, line api.Check, process string) []api.Check {
	i := slices.IndexFunc(lines, func(l api.Check) bool {
		return l.Processes != nil && l.Name == line.Name && l.Result == line.Result && l.Message == line.Message
	})
	if i < 0 {
		i, lines = len(lines), append(lines, line)
	}
	lines[i].Processes = append(lines[i].Processes, process)
	return lines
}
