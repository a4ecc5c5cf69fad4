package buildlog

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/state"
)

func TestTheWholeLogOfTwoAttemptsIsReadFromItsEnd(t *testing.T) {
	reg := registrytest.Start(t)
	artifacts := reg.Client.Artifacts("team")
	var want []string
	var end state.Log
	for attempt := range 2 {
		var whole Log
		whole.Add(end...)
		for i := range 200 {
			line := fmt.Sprintf("attempt %d, line %d", attempt, i)
			whole.Add(line)
			want, end = append(want, line), end.Append(line)
		}
		want, end = append(want, "failed"), end.Append(registrytest.Must(whole.Keep(t.Context(), artifacts)), "failed")
	}
	if got := Expand(t.Context(), artifacts, end); !slices.Equal(got, want) {
		t.Errorf("got %d lines from %q, want %d", len(got), got[0], len(want))
	}
	if got := Expand(t.Context(), reg.Client.Artifacts("other"), end); !slices.Equal(got, end) {
		t.Errorf("another namespace read %d lines", len(got))
	}
	reg.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	if got := Expand(t.Context(), artifacts, end); !slices.Equal(got, end) {
		t.Errorf("with the registry down, got %q, want the end as it is", got)
	}
}

func TestAnEndlessLogKeepsItsStartAndItsEnd(t *testing.T) {
	artifacts := registrytest.Start(t).Client.Artifacts("team")
	var whole Log
	whole.Add("first")
	filler := strings.Repeat("x", 1<<10)
	for range 4 * maxBytes >> 10 {
		whole.Add(filler)
	}
	whole.Add("last")
	got := Expand(t.Context(), artifacts, []string{registrytest.Must(whole.Keep(t.Context(), artifacts))})
	text := strings.Join(got, "\n")
	if got[0] != "first" || got[len(got)-1] != "last" || !strings.Contains(text, "left out") || len(text) > 2*maxBytes+4<<10 {
		t.Errorf("got %d bytes, from %.20q to %.20q", len(text), got[0], got[len(got)-1])
	}
}
