// Package promises holds the history of a fault run to the promises in docs/faults.md. It does no I/O.
//
// All times come from one clock. A time at which something was seen is never earlier than the thing itself.
package promises

import (
	"encoding/json"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/events"
)

// History is all that was done to an installation, and all that was seen of it until it came to rest.
type History struct {
	// OnCluster means that replicas do not depend on a deployer's life.
	OnCluster bool

	Requests []Request
	Faults   []Fault
	Versions []Version

	// Commits are etcd's transactions from its first, and Events the stream from its first message.
	Commits []Commit
	Events  []Event
	Logs    []LogLine
	// Exits holds when each of Slipway's processes was found dead, by its pid.
	Exits map[int]time.Time

	Replicas  []Replica
	Answers   []Answer
	Stamps    []Stamp
	Downloads []Download
	Uploads   []Upload

	// Secrets holds each secret value by a name, and Outputs whatever else Slipway gave out.
	Secrets map[string]string
	Outputs []Output
}

// Request is one event that a client sent, however often.
type Request struct {
	ID   string
	Ref  events.Ref
	Name events.Name
	// Wants is whole for a document. A patch leaves out what it keeps.
	Wants Wants
	// Sent is the start of the first try. Accepted is zero if no try was acknowledged.
	Sent, Accepted time.Time
}

// Wants is what a request asks a service to run.
type Wants struct {
	Code, WeightsURL, Mark string
	Flaw                   Flaw
}

// Flaw is why a document must never become Ready.
type Flaw string

// The flaws.
const (
	Sound      Flaw = ""
	Invalid    Flaw = "invalid"
	Missing    Flaw = "missing"
	WrongSum   Flaw = "wrong-sum"
	NeverReady Flaw = "never-ready"
	Crashing   Flaw = "crashing"
)

// Fault is something that was broken on purpose.
type Fault struct {
	Kind, Victim string
	From, To     time.Time
	// Causes lists the reasons for which it may fail a sound revision for good.
	Causes []fault.Reason
}

// Version is what an origin held at a URL, from then until the next.
type Version struct {
	URL string
	// Digest is that of the model.
	Digest string
	From   time.Time
}

// Commit is one transaction.
type Commit struct {
	Revision int64
	Seen     time.Time
	// Writes holds each key, without the prefix. A deletion is null.
	Writes map[string]json.RawMessage
}

// Event is a message of the stream.
type Event struct {
	Subject string
	Body    json.RawMessage
}

// LogLine is a line that one of Slipway's processes printed.
type LogLine struct {
	PID  int
	Seen time.Time
	Text string
}

// Self is what a server finds that it runs. It reads that from its own files and environment.
type Self struct {
	Service, Code, Weights, Mark string
}

// Replica is a server that told the run, just before its first answer to a probe, that it was ready.
type Replica struct {
	Self
	// Down is zero if it still ran at the end.
	Up, Down time.Time
}

// Answer is what came back from a service's address. Self is zero if nothing did.
type Answer struct {
	Ref   events.Ref
	Asked time.Time
	Self  Self
}

// Stamp is the order that a service's Deployment bore. Stamps are in the API server's order.
type Stamp struct {
	Ref   events.Ref
	Order revision.Order
}

// Download is a request for the bytes of weights that Slipway keeps.
type Download struct {
	Namespace, Digest string
	Began             time.Time
}

// Upload is a blob that the registry took for a service's repository.
type Upload struct {
	Ref          events.Ref
	Digest       string
	Began, Ended time.Time
}

// Output is something that users or pods can read.
type Output struct {
	Name, Text string
}
