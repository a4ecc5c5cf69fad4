// Package system tests the real processes on the local target.
package system

import (
	"os"
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
