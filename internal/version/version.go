// Package version says which build this is.
package version

import (
	"runtime/debug"
	"strings"
)

// stamp is set by the linker, in `make dist` and `make images`.
var stamp string

// String is the release, such as 0.1.0. A build that is no release has the version that the Go tool gave it, or else "devel".
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return choose(stamp, module)
}

func choose(stamp, module string) string {
	switch {
	case stamp != "":
		return stamp
	case module == "" || module == "(devel)":
		return "devel"
	}
	// Without the v, `go install ...@v0.1.0` agrees with that release's image, which `slipway check` compares it to.
	return strings.TrimPrefix(module, "v")
}
