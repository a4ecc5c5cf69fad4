package venv

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/engine/steps"
)

func TestARefusalThatWasPassedOverExplainsNothing(t *testing.T) {
	for last, want := range map[string]string{
		"error: command 'gcc' failed":                 "failed (exit status 1)",
		"ReadTimeoutError":                            "does not answer",
		"ERROR: No matching distribution found for a": "refused access",
		"ERROR: HTTP error 403 while getting a.whl":   "refused access",
	} {
		var seen symptoms
		seen.see("Could not fetch URL https://extra.test/a/: 403 Client Error: Forbidden - skipping")
		seen.see(last)
		if err := (step{}).failure("exit status 1", seen, steps.Tail{last}); !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
