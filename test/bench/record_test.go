//go:build e2e && linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.yaml.in/yaml/v3"

	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func etcdOf(b *testing.B, dev *rig.Dev) *clientv3.Client {
	var settings struct{ Etcd struct{ Endpoints []string } }
	must(0, yaml.Unmarshal(must(os.ReadFile(filepath.Join(dev.Dir, "generated.yaml"))), &settings))
	client := must(clientv3.New(clientv3.Config{Endpoints: settings.Etcd.Endpoints, Logger: zap.NewNop()}))
	b.Cleanup(func() { _ = client.Close() })
	return client
}

// BenchmarkRecord takes turns between two installations at a new service, from `slipway apply` to Ready.
// The services on record share its namespace, and have no replicas.
func BenchmarkRecord(b *testing.B) {
	const rounds, batch = 31, 100
	sizes := []int{100, 10_000}
	devs, docs, times := make([]*rig.Dev, 2), make([]spec.ModelService, 2), make([][]time.Duration, 2)
	for i, size := range sizes {
		devs[i] = rig.StartDevWith(b, map[string]string{
			"SLIPWAY_LIMITS_REQUEST_BURST": "20000", "SLIPWAY_LOCAL_FIRST_PORT": fmt.Sprint(10_000 + 1000*i), "SLIPWAY_LOCAL_LAST_PORT": fmt.Sprint(10_999 + 19_000*i),
		}, "--scale", "deployer=2") // one would need 20,000 open files
		docs[i] = example(b, devs[i].CLI, "default")
		for made := 0; made < size; made += batch {
			devs[i].Exits(0, "apply", "-f", copies(b, docs[i], fmt.Sprint("idle", made), batch, func(doc *spec.ModelService) { doc.Spec.Replicas = new(int32(0)) }))
		}
	}
	for round := range rounds {
		for i, dev := range devs {
			document := copies(b, docs[i], fmt.Sprint("new", round), 1, nil)
			times[i] = append(times[i], timed(func() { dev.Exits(0, "apply", "-f", document) }))
		}
	}
	compare(b, "one request, with 10,000 services on record", median(times[1]), "with 100", median(times[0]), 1.5)
}
