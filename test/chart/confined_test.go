//go:build e2e

package chart

import (
	"testing"
)

func TestAConfinedInstallation(t *testing.T) {
	in := prepareConfined(t).install(`config: {customResources: {enabled: false}}`)
	in.Outcome(0, "apply", "-f", in.document("./model"))
	in.answers("setosa")
}
