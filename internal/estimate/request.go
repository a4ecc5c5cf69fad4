package estimate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/pkg/spec"
)

// Answer estimates for a request that has no profiler. found is the cluster's GPUs, if there is a cluster.
// Targets that cannot be met are the output's Error.
func Answer(q spec.SizingRequest, m Model, found []GPU) (spec.ProfileOutput, error) {
	e, err := Best(m, LoadOf(q.Spec), Candidates(q.Spec.GPU, found))
	if err != nil {
		return spec.ProfileOutput{}, err
	}
	service, notes := e.Service(q.BaseService())
	out := spec.ProfileOutput{Measurements: e.measurements(), Notes: []string{"This is an estimate, and nothing was measured: " + e.Summary() + "."}}
	for _, step := range e.Steps {
		out.Notes = append(out.Notes, step.Name+": "+step.Text)
	}
	if out.Notes = slices.Concat(out.Notes, e.Notes, notes); e.Verdict == Missed {
		out.Error = "the estimate for the fastest way is " + e.Summary() + "; loosen them, or use a faster GPU"
	} else {
		out.Service = &service
	}
	return out, nil
}

// LoadOf takes the type of the KV cache from the server's own arguments.
func LoadOf(s spec.SizingSpec) Load {
	duration := func(d *metav1.Duration) time.Duration { return cmp.Or(d, &metav1.Duration{}).Duration }
	_, cache := cutFlag(slices.Concat(s.Service.Command, s.Service.Args), CacheFlag)
	return Load{
		InputTokens: int(s.Load.InputTokens), OutputTokens: int(s.Load.OutputTokens),
		Concurrency: int(s.Load.Concurrency), RequestsPerSecond: s.Load.RequestsPerSecond,
		FirstToken: duration(s.Targets.TimeToFirstToken), BetweenTokens: duration(s.Targets.InterTokenLatency), Whole: duration(s.Targets.Latency),
		KVCache: cache, MostGPUs: int(s.GPU.Max),
	}
}

// Candidates are those of a cluster's GPUs that are of the wanted type. Where it has none of a named type, the table describes it.
func Candidates(want spec.GPU, found []GPU) []GPU {
	gpus := slices.Clone(found)
	if want.Type != "" {
		named, known := Lookup(want.Type)
		gpus = slices.DeleteFunc(gpus, func(g GPU) bool {
			own, _ := Lookup(g.Name)
			return !strings.EqualFold(g.Name, want.Type) && (!known || own.Name != named.Name)
		})
		if !known {
			named = GPU{Name: want.Type, PerNode: 8, Resource: nvidia}
		}
		if len(gpus) == 0 {
			gpus = []GPU{named}
		}
	}
	for i := range gpus {
		if gpus[i].PerNode = cmp.Or(int(want.PerNode), gpus[i].PerNode); want.Memory != nil {
			gpus[i].MemoryBytes = want.Memory.Value()
		}
	}
	return gpus
}

func (e Estimate) measurements() []spec.Measurement {
	var all []spec.Measurement
	add := func(name string, value float64, unit string) {
		if value > 0 {
			all = append(all, spec.Measurement{Name: "estimated " + name, Value: value, Unit: unit})
		}
	}
	add("weights", float64(e.Weights.Bytes), "bytes")
	add("KV cache a token", float64(e.KVBytesPerToken), "bytes")
	add("KV cache room a replica", float64(e.RoomTokens), "tokens")
	add("requests at once a replica", float64(e.Bears), "")
	add("GPUs", float64(e.GPUs), "")
	add("time to first token", e.FirstToken.Expected, "ms")
	add("inter-token latency", e.BetweenTokens.Expected, "ms")
	add("latency", e.Whole.Expected, "ms")
	return all
}
