package promises

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func secretsStayHidden(x *index, breach report) {
	outputs := slices.Clone(x.Outputs)
	for _, c := range x.Commits {
		for key, value := range c.Writes {
			outputs = append(outputs, Output{"the record's " + key, key + string(value)})
		}
	}
	for _, e := range x.Events {
		outputs = append(outputs, Output{"an event on " + e.Subject, string(e.Body)})
	}
	for _, line := range x.Logs {
		outputs = append(outputs, Output{fmt.Sprint("the log of process ", line.PID), line.Text})
	}
	for _, name := range slices.Sorted(maps.Keys(x.Secrets)) {
		forms := Forms(x.Secrets[name])
		for _, output := range outputs {
			if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(output.Text, form) }) {
				breach("%s is in %s", name, output.Name)
			}
		}
	}
}

// Forms lists a secret as it is, and the part of its base64 that is the same whatever lies around it, for each of the three alignments.
func Forms(secret string) []string {
	forms := []string{secret}
	for skip := range 3 {
		rest := secret[skip:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}
