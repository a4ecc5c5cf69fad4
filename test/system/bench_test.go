package system

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/test/rig"
)

// BenchmarkFirstUse times, each round in a new directory with nothing cached,
// the start of `slipway dev` and the whole of `slipway apply` for the example.
func BenchmarkFirstUse(b *testing.B) {
	document := filepath.Join(rig.Example(b), "service.yaml")
	times := map[string][]time.Duration{}
	timed := func(name string, do func()) {
		start := time.Now()
		do()
		times[name] = append(times[name], time.Since(start))
	}
	for b.Loop() {
		var dev *rig.Dev
		var url string
		timed("dev-ready", func() { dev = rig.StartDev(b) })
		timed("apply-to-ready", func() { url = dev.Outcome(0, "apply", "-f", document).URL })
		rig.Answers(b, url, "setosa")
		dev.Stop()
	}
	reportTimes(b, times)
}

func reportTimes(b *testing.B, times map[string][]time.Duration) {
	b.ReportMetric(0, "ns/op")
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds(), "s-median/"+name)
		b.ReportMetric(all[len(all)-1].Seconds(), "s-worst/"+name)
	}
}
