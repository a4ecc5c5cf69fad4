// Package version says which build this is.
package version

import "runtime/debug"

// String is the module version that the Go tool stamped into the binary.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
