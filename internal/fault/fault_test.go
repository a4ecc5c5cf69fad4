package fault

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestOfKeepsTheKindAndTheWholeText(t *testing.T) {
	f := Of(fmt.Errorf("model weights: %w", Permanent(SourceNotFound, "no such file")))
	if f.Kind != KindPermanent || f.Reason != SourceNotFound || f.Error() != "model weights: no such file" {
		t.Errorf("a wrapped fault is %v %s %q", f.Kind, f.Reason, f)
	}
	if f := Of(errors.New("odd")); f.Kind != KindTransient || f.Reason != InternalError {
		t.Errorf("a plain error is %v %s", f.Kind, f.Reason)
	}
}

func TestAProcessOutOfFilesSaysWhatToDo(t *testing.T) {
	f := Of(&os.PathError{Op: "open", Path: "lock", Err: syscall.EMFILE})
	if f.Kind != KindTransient || !strings.Contains(f.Error(), "open lock: too many open files; raise the hard limit") {
		t.Errorf("it is %v %q", f.Kind, f)
	}
}

func TestEveryReasonIsDocumented(t *testing.T) {
	source, sourceErr := os.ReadFile("reasons.go")
	page, pageErr := os.ReadFile("../../docs/reasons.md")
	reasons := regexp.MustCompile(`Reason = "(\w+)"`).FindAllStringSubmatch(string(source), -1)
	if err := errors.Join(sourceErr, pageErr); err != nil || len(reasons) == 0 {
		t.Fatalf("found %d reasons: %v", len(reasons), err)
	}
	for _, reason := range reasons {
		if !strings.Contains(string(page), "`"+reason[1]+"`") {
			t.Errorf("docs/reasons.md lacks %s", reason[1])
		}
	}
}
