//go:build e2e && linux

// Package bench measures Slipway against its targets, each beside its peer or limit. See docs/speed.md.
package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// row adds a line to the table in the file that BENCH_TABLE names, since the benchmarks need different clusters and so run apart.
func row(b *testing.B, work, figure, beside, target, verdict string) {
	b.ReportMetric(0, "ns/op")
	line := fmt.Sprintf("| %-52s | %-17s | %-37s | %-17s | %-12s |\n", work, figure, beside, target, verdict)
	b.Log(line)
	if path := os.Getenv("BENCH_TABLE"); path != "" {
		table := must(os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0))
		defer table.Close()
		must(table.WriteString(line))
	}
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

// compare adds a row for a time that may be at most so many times its peer's.
func compare(b *testing.B, work string, own time.Duration, peer string, peers time.Duration, most float64) {
	ratio := own.Seconds() / peers.Seconds()
	row(b, work, seconds(own), peer+": "+seconds(peers), fmt.Sprintf("at most %g times", most), fmt.Sprintf("%.2f, %s", ratio, verdict(ratio <= most)))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.3g s", d.Seconds()) }

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// example uploads the example, and returns its document.
func example(b *testing.B, cli rig.CLI, namespace string) spec.ModelService {
	return rig.Decode[spec.ModelService](b, cli.Exits(0, "upload", "-n", namespace, "-f", filepath.Join(rig.Example(b), "service.yaml"), "-o", "json").Stdout)
}

// copies writes a file of so many copies of a document, named by a prefix and their number, each changed by vary if that is not nil.
func copies(b *testing.B, doc spec.ModelService, prefix string, count int, vary func(*spec.ModelService)) (path string) {
	docs := make([]spec.ModelService, count)
	for i := range docs {
		docs[i] = doc
		if docs[i].Metadata.Name = fmt.Sprint(prefix, "-", i); vary != nil {
			vary(&docs[i])
		}
	}
	return rig.WriteFile(b, filepath.Join(b.TempDir(), "services.json"), must(json.Marshal(docs)))
}
