package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
)

// values reads a run of JSON values.
func values[T any](text string) (all []T, _ error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for {
		var value T
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w in: %.300s", err, text)
		}
		all = append(all, value)
	}
}

// facts lists what a value says as JSON: each leaf's path with its value or, unless exact, with its type and no index.
func facts(value any, exact bool) []string {
	var all []string
	var visit func(path string, value any)
	visit = func(path string, value any) {
		switch value := value.(type) {
		case nil:
		case map[string]any:
			all = append(all, path+" object")
			for key, inner := range value {
				visit(path+"."+key, inner)
			}
		case []any:
			if exact {
				all = append(all, fmt.Sprintf("%s of %d", path, len(value)))
			}
			for i, inner := range value {
				if !exact {
					i = 0
				}
				visit(fmt.Sprintf("%s[%d]", path, i), inner)
			}
		default:
			if exact {
				all = append(all, fmt.Sprintf("%s = %s", path, must(json.Marshal(value))))
			} else {
				all = append(all, fmt.Sprintf("%s %T", path, value))
			}
		}
	}
	visit("", must(values[any](string(must(json.Marshal(value)))))[0])
	return all
}

// lost names what was and is no more. Additions are no loss.
func lost(was, is []string) error {
	gone := map[string]bool{}
	for _, fact := range was {
		gone[fact] = true
	}
	for _, fact := range is {
		delete(gone, fact)
	}
	if len(gone) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(gone))
	return fmt.Errorf("%d gone or changed:\n  %s", len(names), strings.Join(names[:min(len(names), 30)], "\n  "))
}

func TestOnlyAdditionsAreNoLoss(t *testing.T) {
	was := json.RawMessage(`{"a": 1, "b": [{"c": "x"}], "d": {}}`)
	for is, want := range map[string]struct{ values, types bool }{
		`{"a": 1, "b": [{"c": "x", "new": 1}], "d": {}, "new": 1}`: {true, true},
		`{"a": 2, "b": [{"c": "x"}], "d": {}}`:                     {false, true},
		`{"a": 1, "b": [{"c": "x"}, {}], "d": {}}`:                 {false, true},
		`{"a": "1", "b": [{"c": "x"}], "d": {}}`:                   {false, false},
		`{"a": 1, "b": [{"renamed": "x"}], "d": {}}`:               {false, false},
		`{"a": 1, "b": [{"c": "x"}]}`:                              {false, false},
	} {
		kept := func(exact bool) bool { return lost(facts(was, exact), facts(json.RawMessage(is), exact)) == nil }
		if kept(true) != want.values || kept(false) != want.types {
			t.Errorf("%s keeps the values: %v, and the types: %v", is, kept(true), kept(false))
		}
	}
}
