package agent

import (
	"context"
	"strings"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
)

// weights is the part of an entry that decides what a server loads.
type weights struct {
	Digest    string `json:"digest,omitempty"`
	URI       string `json:"uri,omitempty"`
	Framework string `json:"framework,omitempty"`
	Memory    string `json:"memory,omitempty"`
	// Path is where the files are, unless the server downloads them.
	Path string `json:"path,omitempty"`
}

func weightsOf(e multimodel.Entry, path string) weights {
	return weights{e.Digest, e.URI, e.Framework, e.Memory, path}
}

func (w *weights) are(e multimodel.Entry) bool { return w != nil && *w == weightsOf(e, w.Path) }

func (w *weights) entry(name string) multimodel.Entry {
	return multimodel.Entry{ServedName: name, Digest: w.Digest, URI: w.URI, Framework: w.Framework, Memory: w.Memory}
}

// record is what outlives the agent. There is one for each name that the server may hold.
type record struct {
	Name string `json:"name"`
	// Good is what last loaded.
	Good *weights `json:"good,omitempty"`
	// Sure means that whatever the server holds under the name is Good.
	Sure bool `json:"sure,omitempty"`
}

// model is one served name. The agent's lock guards it, and only its worker changes its record.
type model struct {
	record
	recorded bool
	// want is nil once it has left the roster.
	want *multimodel.Entry
	// serving means that the server is known to hold Good.
	serving bool
	// calls counts loads and unloads, so that a look at the server which one overlaps is not believed.
	calls int
	// unfinished means that the server may still be at a load that the agent gave up.
	unfinished bool
	// untidy means that it may have files that it no longer needs.
	untidy bool

	// trouble is why it has failed, or is being tried again.
	trouble *fault.Error
	failed  bool
	retryAt time.Time
	// failures and crashes count for the present entry.
	failures, crashes int

	// interrupt is set while it has a worker, and ends whatever of its step can safely be dropped.
	interrupt context.CancelFunc
}

// ask gives the model its entry in a new roster.
func (m *model) ask(e *multimodel.Entry) {
	old := m.want
	if old == e || old != nil && e != nil && *old == *e {
		return
	}
	m.want, m.untidy = e, true
	m.trouble, m.failed, m.failures, m.crashes = nil, false, 0, 0
	same := old != nil && e != nil && weightsOf(*old, old.Image) == weightsOf(*e, e.Image)
	if m.interrupt != nil && !same {
		m.interrupt()
	}
}

func (m *model) wants(e multimodel.Entry) bool { return m.want != nil && *m.want == e }

func (m *model) settled() bool { return m.want != nil && m.serving && m.Good.are(*m.want) }

// due reports whether it is time to fetch and load.
func (m *model) due() bool {
	return m.want != nil && !m.settled() && (!m.failed || time.Now().After(m.retryAt))
}

func (m *model) result() multimodel.Result {
	result := multimodel.Result{State: multimodel.Loading}
	switch {
	case m.settled():
		return multimodel.Result{State: multimodel.Loaded}
	case m.want == nil:
		result.State = multimodel.Unloading
	case m.failed:
		result.State = multimodel.Failed
	}
	if m.trouble != nil {
		result.Reason, result.Message = m.trouble.Reason, m.trouble.Error()
	}
	return result
}

// nested reports whether one name would be a directory of the other.
func nested(a, b string) bool { return strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/") }
