//go:build e2e && linux

package bench

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

const (
	settleFor = 30 * time.Second
	idleFor   = time.Minute
	// tick is the unit of /proc/PID/stat.
	tick = 10 * time.Millisecond
)

// measureIdle watches an installation whose services are all Ready.
func measureIdle(b *testing.B, c *rig.Cluster, dev *rig.Dev) {
	conn := must(nats.Connect(dev.Info().NATS))
	defer conn.Close()
	etcd, pids := etcdOf(b, dev), dev.Info().PIDs
	writes := func() [3]int {
		return [3]int{
			int(must(etcd.Get(b.Context(), "any")).Header.Revision),
			int(must(must(jetstream.New(conn)).Stream(b.Context(), events.Stream)).CachedInfo().State.LastSeq),
			clusterWrites(b, c),
		}
	}
	stage.Sleep(b.Context(), settleFor)
	before, spent := writes(), map[string]time.Duration{}
	for process, pid := range pids {
		spent[process] = processorTime(pid[0])
	}
	stage.Sleep(b.Context(), idleFor)
	after := writes()
	row(b, "1,000 idle services: writes in a minute", fmt.Sprintf("%d, %d, %d", after[0]-before[0], after[1]-before[1], after[2]-before[2]),
		"to etcd, the stream, the API server", "none", verdict(after == before))
	for _, name := range events.Stages() {
		process := lifecycle.Process(name)
		pid := pids[process][0]
		share, mebibytes := 100*(processorTime(pid)-spent[process]).Seconds()/idleFor.Seconds(), resident(pid)>>10
		row(b, "1,000 idle services: the "+process, fmt.Sprintf("%d MiB, %.2f%%", mebibytes, share), "resident memory, share of a core",
			"under 200 MiB, 1%", verdict(mebibytes < 200 && share < 1))
	}
}

var writeCount = regexp.MustCompile(`(?m)^apiserver_request_total\{.*resource="([a-z]+)".*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*\} (\S+)$`)

// clusterWrites counts what anyone has asked the API server to write, changed or not, but for its own heartbeat.
func clusterWrites(b *testing.B, c *rig.Cluster) (count int) {
	for _, match := range writeCount.FindAllStringSubmatch(string(kubectl(b, c, "get", "--raw", "/metrics")), -1) {
		if match[1] != "leases" {
			count += int(must(strconv.ParseFloat(match[2], 64)))
		}
	}
	if count == 0 {
		b.Fatal("the API server's metrics show no write at all")
	}
	return count
}

func processorTime(pid int) time.Duration {
	_, after, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))), ") ")
	fields := strings.Fields(after)
	user, system := must(strconv.Atoi(fields[11])), must(strconv.Atoi(fields[12]))
	return time.Duration(user+system) * tick
}

// resident is in KiB, and includes the pages of the program that all four processes share.
func resident(pid int) int {
	_, after, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmRSS:")
	return must(strconv.Atoi(strings.Fields(after)[0]))
}
