package fault

import (
	_ "embed" // for the declarations
	"regexp"
	"sync"
)

// The list is read from the declarations, so that it cannot fall behind them.
//
//go:embed reasons.go
var declarations string

// Reasons lists every reason that this release has. A Job's log may name any other.
var Reasons = sync.OnceValue(func() (reasons []Reason) {
	for _, match := range regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(declarations, -1) {
		reasons = append(reasons, Reason(match[1]))
	}
	return reasons
})
