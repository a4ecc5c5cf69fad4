//go:build e2e && linux

// Package faults breaks a real installation on purpose, and has package promises judge what came of it. See docs/faults.md.
package faults

import (
	"flag"
	"os"
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "what the requests and the faults are drawn from")
	requestsFlag = flag.Int("requests", 100, "how many requests to send")
	faultsFlag   = flag.Int("faults", 0, "the least number of faults; by default one of each kind")
	keepFlag     = flag.String("keep", "", "the directory for the history and the logs of a run that fails; by default a new one")
)

func TestMain(m *testing.M) {
	if kind := os.Getenv(serverVariable); kind != "" {
		runServer(kind, os.Args[1])
	}
	os.Exit(rig.Main(m))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
