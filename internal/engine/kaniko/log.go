package kaniko

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
)

var (
	stageBegins = regexp.MustCompile(`^Building stage .* \[idx: '(\d+)'`)
	// chatter repeats an instruction, or is about kaniko itself.
	chatter = regexp.MustCompile(`^((Cmd|Args|Running): |active feature flags|all credential helpers|credential providers|Resolved base name|` +
		`Retrieving image manifest|Returning cached image|Built cross stage|Checking for cached layer|Taking snapshot of files|shared-base)`)
	lastWords = regexp.MustCompile(`error (building image|pushing image|checking push permissions|resolving [a-z ]+): |^Error: unknown flag`)
	exited    = regexp.MustCompile(`waiting for process to exit: (?:exit status (\d+)|signal: (.*))`)
)

// log reads the executor's output: its own lines, which are JSON, among those of the steps.
type log struct {
	recipe steps.Recipe
	mask   steps.Mask
	say    func(string)

	// kaniko gives no line numbers, so the instructions that it announces are looked for from next on.
	instructions []*parser.Node
	stages       []int
	next         int

	step string
	tail steps.Tail
	// said is the executor's own account of its failure.
	said string
}

func newLog(r steps.Recipe, mask steps.Mask, say func(string)) *log {
	l := &log{recipe: r, mask: mask, say: say}
	if parsed, err := parser.Parse(strings.NewReader(r.Dockerfile)); err == nil {
		l.instructions = parsed.AST.Children
	}
	for i, node := range l.instructions {
		if strings.EqualFold(node.Value, "from") {
			l.stages = append(l.stages, i)
		}
	}
	return l
}

func (l *log) add(line string) {
	// What a step printed last may lack its newline.
	var own struct{ Level, Msg string }
	if at := strings.LastIndex(line, `{"level":"`); at >= 0 && json.Unmarshal([]byte(line[at:]), &own) == nil && own.Msg != "" {
		l.output(line[:at])
		l.remark(own.Level, own.Msg)
	} else if at := lastWords.FindStringIndex(line); at != nil {
		l.output(line[:at[0]])
		l.said = l.mask.Clean(line[at[0]:])
		l.say(l.said)
	} else {
		l.output(line)
	}
}

func (l *log) output(line string) {
	if line = l.mask.Clean(line); line != "" {
		l.tail.Add(line)
		l.say(line)
	}
}

func (l *log) remark(level, text string) {
	if stage := stageBegins.FindStringSubmatch(text); stage != nil {
		if i, err := strconv.Atoi(stage[1]); err == nil && i < len(l.stages) {
			l.next = l.stages[i]
		}
		l.step, l.tail = "", nil
	}
	l.announce(text)
	text = l.mask.Clean(text)
	switch {
	case level == "fatal":
		l.said = text
		l.say(text)
	case level != "info":
		l.say(level + ": " + text)
	case strings.HasPrefix(text, "Pushing image to "+l.recipe.Destination+":"):
		l.step, l.tail = "", nil
		l.say(text)
	case !chatter.MatchString(text):
		l.say(text)
	}
}

// announce notes the step, if the text is an instruction.
func (l *log) announce(text string) {
	first, _, _ := strings.Cut(text, "\n")
	is := func(node *parser.Node) bool { return strings.TrimSpace(node.Original) == strings.TrimSpace(first) }
	i := slices.IndexFunc(l.instructions[l.next:], is)
	if i >= 0 {
		i += l.next
	} else if i = slices.IndexFunc(l.instructions, is); i < 0 { // It joins a stage with the one that it builds on.
		return
	}
	l.next, l.step, l.tail = i+1, l.recipe.Step(l.instructions[i].StartLine, l.instructions[i].EndLine), nil
}

// failure explains the end of an executor that did not succeed.
func (l *log) failure(end error) error {
	switch exit := exited.FindStringSubmatch(l.said); {
	case exit != nil && (exit[1] != "" || exit[2] == "killed"):
		code, _ := strconv.Atoi(exit[1])
		step := &steps.StepError{Step: cmp.Or(l.step, l.recipe.Step(0, 0)), ExitCode: cmp.Or(code, steps.Killed), Tail: l.tail}
		return fault.Permanent(fault.BuildFailed, "%w", step)
	case strings.HasPrefix(l.said, "Error: unknown flag"):
		return fault.Permanent(fault.EngineUnavailable,
			"kaniko said %q; have the operator correct build.kaniko.flags, or use an image of osscontainertools/kaniko 1.29 or later", l.said)
	case l.said == "":
		return fault.Transient(fault.EngineUnavailable, "kaniko ended with %w%s", end, l.tail)
	}
	return l.recipe.Failure(l.step, l.said)
}
