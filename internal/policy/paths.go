package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// HostPaths lists the nodes' directories that a pod may mount. Only DIR/* takes in what lies below DIR:
// a pod that can write there can leave a link to anywhere, and the kubelet follows links in a hostPath.
type HostPaths []string

// Validate refuses an entry that could never match.
func (h HostPaths) Validate() error {
	for _, entry := range h {
		if !isPlain(entry) || strings.Contains(strings.TrimSuffix(entry, "/*"), "*") {
			return fmt.Errorf("policy.hostPaths: %q is not an absolute directory such as /mnt/models, or /mnt/models/* for all below it too", entry)
		}
	}
	return nil
}

// Allows reports whether a pod may mount the directory.
func (h HostPaths) Allows(dir string) bool {
	return isPlain(dir) && slices.ContainsFunc(h, func(entry string) bool {
		if parent, below := strings.CutSuffix(path.Clean(entry), "*"); below {
			return strings.HasPrefix(path.Clean(dir)+"/", parent)
		}
		return path.Clean(dir) == path.Clean(entry)
	})
}

func isPlain(dir string) bool {
	return path.IsAbs(dir) && !slices.Contains(strings.Split(dir, "/"), "..")
}
