// Package lifecycle holds the rules by which requests, revisions and services
// change. Each function is a step inside a transaction, and sends the events
// that the step calls for.
package lifecycle

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
)

const sourcePrefix = "slipway/"

// Process is the name of the process that runs a stage.
func Process(stage events.Stage) string {
	return map[events.Stage]string{
		events.StagePlan: "planner", events.StageBuild: "builder", events.StageSeed: "seeder", events.StageDeploy: "deployer",
	}[stage]
}

// IsOwnSource reports whether a CloudEvent's source is one of the stages.
func IsOwnSource(source string) bool {
	process, ok := strings.CutPrefix(source, sourcePrefix)
	return ok && slices.ContainsFunc(events.Stages(), func(s events.Stage) bool { return Process(s) == process })
}

// notice is an event that has yet to be tied to a request.
type notice struct {
	from events.Stage
	name events.Name
	data any
}

func (n notice) send(tx *state.Tx, ref events.Ref, cause revision.Cause) state.Message {
	e, err := events.New(sourcePrefix+Process(n.from), ref, n.name, n.data)
	if err != nil {
		panic(err) // the source and the data's type are ours
	}
	e.SetExtension(events.ExtTraceParent, cause.TraceParent)
	if cause.ID != "" {
		e.SetExtension(events.ExtRequestID, cause.ID)
	}
	if cause.Source != "" {
		e.SetExtension(events.ExtRequestSource, cause.Source)
	}
	body, err := json.Marshal(e)
	if err != nil {
		panic(err)
	}
	m := state.Message{Subject: ref.Subject(n.name), ID: e.ID(), Event: body}
	tx.Send(m)
	return m
}
