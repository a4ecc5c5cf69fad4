// Package sizing keeps the contracts between Slipway and a profiler: what it is told, and what is made of its answer.
package sizing

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	// MaxOutput bounds the line with the result, which the record holds once for each request that awaits it.
	MaxOutput = 64 << 10
	// TailLines is how far from the end of the log that line may be.
	TailLines = 200
)

// Input is what the profiler of a revision is told.
func Input(rev *revision.Revision) spec.ProfileInput {
	q, s := rev.Request(), rev.Spec()
	in := spec.ProfileInput{Request: q.WithDefaults(), Service: q.BaseService(), ModelDir: s.Models[0].MountPath}
	in.Request.Service, in.Request.Result = spec.ServiceSpec{}, spec.SizingResult{}
	if revision.ProfilesServer(q.Spec) {
		in.ServerURL = fmt.Sprintf("http://127.0.0.1:%d", s.Port)
	}
	return in
}

// Split takes the last line that holds a result out of a log, and returns what follows its prefix.
func Split(log []string) (output string, rest []string) {
	for _, line := range log {
		if text, isOutput := strings.CutPrefix(line, spec.ProfileOutputPrefix); isOutput {
			output = text
		} else {
			rest = append(rest, line)
		}
	}
	return output, rest
}

// Read checks a [spec.ProfileOutput] in JSON. With a fault, it still returns the measurements that it could read.
func Read(output string, q spec.SizingRequest, o spec.Options) (found revision.Finding, problem *fault.Error) {
	invalid := func(format string, args ...any) *fault.Error {
		return fault.Permanent(fault.InvalidResult, "the profiler "+format+"; docs/profiling.md has the contract", args...)
	}
	var out struct {
		spec.ProfileOutput
		// Service stays as it was written, so that a field which is unknown is found.
		Service map[string]json.RawMessage `json:"service"`
	}
	switch err := json.Unmarshal([]byte(output), &out); {
	case output == "":
		return found, invalid("printed no line that starts with %q among its last %d", spec.ProfileOutputPrefix, TailLines)
	case len(output) > MaxOutput:
		return found, invalid("printed a result of more than %d KiB", MaxOutput>>10)
	case err != nil:
		return found, invalid("printed a result that cannot be read (%v): %.200q", err, output)
	}
	found.Measurements, found.Notes = out.Measurements, out.Notes
	switch {
	case out.Error != "":
		return found, fault.Permanent(fault.ProfilerFailed, "the profiler found no result: %s", out.Error)
	case out.Service == nil:
		return found, invalid("printed a result with neither service nor error")
	}
	var named spec.Metadata
	_ = json.Unmarshal(out.Service["metadata"], &named) // it is replaced, whatever it holds
	meta := q.BaseService().Metadata
	if named.Namespace != "" && named.Namespace != meta.Namespace || named.Name != "" && named.Name != meta.Name {
		found.Notes = append(slices.Clip(found.Notes), fmt.Sprintf("the profiler named the service %.130q, which is not its to choose; it is %s/%s",
			named.Namespace+"/"+named.Name, meta.Namespace, meta.Name))
	}
	out.Service["metadata"], _ = json.Marshal(meta) // text alone
	data, _ := json.Marshal(out.Service)            // it was just decoded
	services, err := spec.Parse(data, o)
	if wrong, ok := errors.AsType[*spec.Error](err); ok {
		for i := range wrong.Problems {
			wrong.Problems[i].Line = 0
		}
		return found, fault.Permanent(fault.InvalidResult, "the profiler's service is not valid: %w", wrong)
	}
	if len(services) != 1 {
		return found, invalid("printed %d services, and not one", len(services))
	}
	found.Spec = &services[0].Spec
	return found, nil
}
