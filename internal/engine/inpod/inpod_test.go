package inpod

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMemoryIsReadFromEitherKindOfCgroup(t *testing.T) {
	for name, c := range map[string]struct {
		files  map[string]string
		ranOut bool
		limit  string
	}{
		"v2": {map[string]string{"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.events": "oom 1\noom_kill 2", "sys/fs/cgroup/memory.max": "2147483648"}, true, "2Gi"},
		"v2, privileged": {map[string]string{
			"proc/self/cgroup": "0::/pods/a", "sys/fs/cgroup/memory.events": "oom_kill 9", "sys/fs/cgroup/pods/a/memory.events": "oom_kill 0", "sys/fs/cgroup/pods/a/memory.max": "max",
		}, false, ""},
		"v1": {map[string]string{
			"proc/self/cgroup":                        "4:memory:/pods/a\n0::/",
			"sys/fs/cgroup/memory/memory.oom_control": "oom_kill_disable 0\noom_kill 1", "sys/fs/cgroup/memory/memory.limit_in_bytes": "268435456",
		}, true, "256Mi"},
		"none": {nil, false, ""},
	} {
		root := t.TempDir()
		for file, text := range c.files {
			file = filepath.Join(root, file)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text+"\n"), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		m := watchMemory(root)
		if m.ranOut() != c.ranOut || m.limit() != c.limit {
			t.Errorf("%s: ran out: %t, at %q", name, m.ranOut(), m.limit())
		}
		m.close()
	}
}

func TestPlainHostsJoinTheImagesOwnSettings(t *testing.T) {
	got, err := withPlainHosts([]byte("[registry.\"docker.io\"]\nmirrors = [\"m.test\"]\n"), []string{"r.test:5000"})
	if err != nil || !strings.Contains(string(got), "m.test") || !strings.Contains(string(got), "[registry.'r.test:5000']\nhttp = true") {
		t.Errorf("got %s (error: %v)", got, err)
	}
}
