package image

import (
	"fmt"
	"os"
	"testing"
	"time"

	rt "github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// BenchmarkEditToUnpacked takes a 6 MB binary that has just changed from a directory to an unpacked image.
func BenchmarkEditToUnpacked(b *testing.B) {
	client := rt.NewClient(b, testkit.Registry(b))
	binary := rt.Must(os.ReadFile(rt.Must(os.Executable())))[:6_000_000]
	dir, cache := b.TempDir(), b.TempDir()
	spent := map[string]time.Duration{}
	var last time.Time
	lap := func(step string) {
		spent[step] += time.Since(last)
		last = time.Now()
	}
	for i := 0; b.Loop(); i++ {
		copy(binary, fmt.Sprint(i))
		check(b, os.WriteFile(dir+"/server", binary, 0o755))
		last = time.Now()
		in := layered(b, client, dir, "")
		lap("upload")
		built := rt.Must(Build(b.Context(), client, in))
		lap("build")
		rt.Must(Unpack(b.Context(), client, "a", built, cache))
		lap("unpack")
	}
	for step, d := range spent {
		b.ReportMetric(float64(d.Milliseconds())/float64(b.N), step+"-ms/op")
	}
}

// BenchmarkLargeLayer shows in B/op, which includes the registry's share, that memory stays flat.
func BenchmarkLargeLayer(b *testing.B) {
	cfg := testkit.Registry(b)
	client := rt.NewClient(b, cfg)
	in := generatedBuild("", noise(2<<30))
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		in.Repository = fmt.Sprintf("%s/a/app%d", cfg.Address, i)
		rt.Must(Build(b.Context(), client, in))
	}
}
