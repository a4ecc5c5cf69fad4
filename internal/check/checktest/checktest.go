// Package checktest reads the report of `slipway check` for tests.
package checktest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
)

// Report is the lines of one run.
type Report []api.Check

func (r Report) String() string {
	var text strings.Builder
	for _, c := range r {
		fmt.Fprintln(&text, c.Result, c.Name, c.Processes, c.Message, c.Advice)
	}
	return text.String()
}

// Has returns an error unless a check has a line with the result, and with the words in its processes, message or advice.
func (r Report) Has(name string, result api.CheckResult, words ...string) error {
	for _, c := range r {
		text := Report{c}.String()
		if c.Name == name && c.Result == result && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) }) {
			return nil
		}
	}
	return fmt.Errorf("%s is not %s with %q in:\n%s", name, result, words, r)
}

// Want fails the test where [Report.Has] would return an error, or if any warning or failure comes with no advice.
func (r Report) Want(t testing.TB, name string, result api.CheckResult, words ...string) {
	t.Helper()
	if err := r.Has(name, result, words...); err != nil {
		t.Error(err)
	}
	for _, c := range r {
		if (c.Result == api.CheckFailed || c.Result == api.CheckWarning) && c.Advice == "" {
			t.Errorf("%s is %s, and does not say what to do: %s", c.Name, c.Result, c.Message)
		}
	}
}
