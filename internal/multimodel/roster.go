// Package multimodel holds what the deployer and a host's replicas say to each other about attached models. It does no I/O.
//
// A replica of one release meets deployers of later ones, so fields are only ever added.
package multimodel

import "github.com/slipway-ml/slipway/internal/fault"

// Roster is all that each replica of a host is to have loaded.
type Roster struct {
	// Version grows with each change. A replica takes a roster only if its version is higher than that of the one it has.
	Version int64   `json:"version"`
	Models  []Entry `json:"models"`
}

// Entry is one model. ServedName is unique in a roster.
type Entry struct {
	ServedName string `json:"servedName"`
	// Attempt differs each time that the model is asked for anew. A replica that failed tries again for a new one,
	// and one that has the same files loaded does nothing.
	Attempt string `json:"attempt"`
	// Digest is that of the seeded files. They are in Image, under /models, or with none in the namespace's store.
	Digest string `json:"digest,omitempty"`
	Image  string `json:"image,omitempty"`
	// URI, Framework and Memory are set in place of those for a server that downloads for itself.
	URI       string `json:"uri,omitempty"`
	Framework string `json:"framework,omitempty"`
	Memory    string `json:"memory,omitempty"`
}

// Status is a replica's answer.
type Status struct {
	// Version is that of the roster which it describes.
	Version int64 `json:"version"`
	// Open means that it has held all of its roster since its server last started, and so may take requests.
	Open bool `json:"open"`
	// Unsettled holds, by served name, each model of the roster that is not loaded as its entry
	// says, and each that has left the roster and is not yet unloaded with its files removed.
	Unsettled map[string]Result `json:"unsettled,omitempty"`
}

// Result is how one model stands on one replica.
type Result struct {
	State State `json:"state"`
	// Reason and Message say why it has failed, or why it is being tried again.
	Reason  fault.Reason `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`
}

// State is how far a model has come on a replica.
type State string

// The states.
const (
	Loading   State = "Loading"
	Loaded    State = "Loaded"
	Failed    State = "Failed"
	Unloading State = "Unloading"
)
