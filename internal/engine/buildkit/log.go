package buildkit

import (
	"fmt"
	"strings"

	"github.com/moby/buildkit/client"

	"github.com/slipway-ml/slipway/internal/engine"
	"github.com/slipway-ml/slipway/internal/engine/steps"
)

// log turns a build's statuses into lines. Steps run side by side, so each line has its step's number.
type log struct {
	mask  steps.Mask
	out   engine.Output
	steps map[string]*step
	shown []*step
	// moved holds the bytes done and in all of each pull and push.
	moved map[string][2]int64
}

type step struct {
	name   string
	number int
	ended  bool
	// streams are standard output and standard error.
	streams [2]steps.Lines
	tail    steps.Tail
}

func newLog(mask steps.Mask, out engine.Output) *log {
	return &log{mask: mask, out: out, steps: map[string]*step{}, moved: map[string][2]int64{}}
}

func (l *log) step(id string) *step {
	s := l.steps[id]
	if s == nil {
		s = &step{}
		for i := range s.streams {
			s.streams[i].Line = func(line string) {
				line = l.mask.Clean(line)
				s.tail.Add(line)
				l.say(s, line)
			}
		}
		l.steps[id] = s
	}
	return s
}

func (l *log) add(status *client.SolveStatus) {
	for _, v := range status.Vertexes {
		s := l.step(v.Digest.String())
		s.name = l.mask.Clean(v.Name)
		if v.Started != nil && !strings.HasPrefix(s.name, "[internal]") && !strings.HasPrefix(s.name, "[auth]") {
			l.show(s)
		}
	}
	for _, entry := range status.Logs {
		_, _ = l.step(entry.Vertex.String()).streams[entry.Stream&1].Write(entry.Data) // It cannot fail.
	}
	for _, v := range status.Vertexes {
		if v.Completed != nil {
			l.end(l.step(v.Digest.String()), v)
		}
	}
	for _, warning := range status.Warnings {
		l.out.Log("warning: " + l.mask.Clean(string(warning.Short)))
	}
	l.progress(status.Statuses)
}

func (l *log) show(s *step) {
	if s.number == 0 {
		l.shown = append(l.shown, s)
		s.number = len(l.shown)
		l.say(s, s.name)
	}
}

func (l *log) say(s *step, text string) {
	if l.show(s); text != "" {
		l.out.Log(fmt.Sprintf("#%d %s", s.number, text))
	}
}

func (l *log) end(s *step, v *client.Vertex) {
	s.flush()
	problem := l.mask.Clean(v.Error)
	switch {
	case strings.HasSuffix(problem, "context canceled"):
	case strings.HasPrefix(s.name, "importing cache") && strings.HasSuffix(problem, "not found"):
		l.say(s, "there is no cache yet")
	case problem != "":
		l.say(s, "ERROR: "+problem)
	case s.number == 0 || s.ended:
		// A step ends again whenever its layers are pulled.
	case v.Cached:
		l.say(s, "CACHED")
	case v.Started != nil:
		l.say(s, fmt.Sprintf("DONE %.1fs", v.Completed.Sub(*v.Started).Seconds()))
	}
	s.ended = true
}

func (l *log) progress(statuses []*client.VertexStatus) {
	var changed bool
	for _, status := range statuses {
		if status.Total > 0 {
			l.moved[status.Vertex.String()+status.ID], changed = [2]int64{status.Current, status.Total}, true
		}
	}
	if !changed || l.out.Progress == nil {
		return
	}
	var done, total int64
	for _, bytes := range l.moved {
		done, total = done+bytes[0], total+bytes[1]
	}
	l.out.Progress(done, total)
}

func (s *step) flush() {
	for i := range s.streams {
		s.streams[i].Flush()
	}
}

func (l *log) flush() {
	for _, s := range l.shown {
		s.flush()
	}
}

func (l *log) tail(id string) steps.Tail { return l.step(id).tail }
