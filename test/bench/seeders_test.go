//go:build e2e && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

// BenchmarkSeeders times `slipway apply` of 96 services with no replicas, whose weights each take 4 s to come.
func BenchmarkSeeders(b *testing.B) {
	const services, download = 96, 4 * time.Second
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			stage.Sleep(r.Context(), download)
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(r.URL.Path))
	}))
	defer origin.Close()
	backlog := func(seeders int) time.Duration {
		dev := rig.StartDev(b, "--scale", fmt.Sprint("seeder=", seeders))
		defer dev.Stop()
		documents := copies(b, example(b, dev.CLI, "default"), "slow", services, func(doc *spec.ModelService) {
			doc.Spec.Replicas, doc.Spec.Models = new(int32(0)), []spec.Model{{Name: "weights", URI: origin.URL + "/" + doc.Metadata.Name + "/weights.json"}}
		})
		return timed(func() { dev.Exits(0, "apply", "-f", documents) })
	}
	one, three := backlog(1), backlog(3)
	gain := one.Seconds() / three.Seconds()
	row(b, "a backlog behind slow origins, three seeders", seconds(three), "one seeder: "+seconds(one), "2.5 times as fast", fmt.Sprintf("%.2f, %s", gain, verdict(gain >= 2.5)))
}
