package inpod

import (
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

var someKilled = regexp.MustCompile(`(?m)^oom_kill [1-9]`)

// memory is the container's cgroup. Where the kernel kills one step and not the container, nothing else tells why it died.
type memory struct {
	dir string
	// alarm is for cgroup v1, which counts no kill in the cgroups that BuildKit makes for its steps.
	alarm alarm
}

// watchMemory finds the cgroup under a root file system. Without one, memory never seems to run out.
func watchMemory(root string) *memory {
	mount, own := path.Join(root, "sys/fs/cgroup"), ""
	groups, _ := os.ReadFile(path.Join(root, "proc/self/cgroup"))
	for line := range strings.Lines(string(groups)) {
		// ID:CONTROLLERS:PATH
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && fields[1] == "memory" {
			mount, own = path.Join(mount, "memory"), fields[2]
			break
		}
		if len(fields) == 3 && fields[1] == "" {
			own = fields[2]
		}
	}
	// A privileged container may see the node's whole tree; any other has its own cgroup at the top.
	m := &memory{dir: path.Join(mount, own)}
	if _, err := os.Stat(m.dir); err != nil {
		m.dir = mount
	}
	m.alarm = setAlarm(m.dir)
	return m
}

func (m *memory) read(v2, v1 string) string {
	data, err := os.ReadFile(path.Join(m.dir, v2))
	if err != nil {
		data, _ = os.ReadFile(path.Join(m.dir, v1))
	}
	return strings.TrimSpace(string(data))
}

func (m *memory) ranOut() bool {
	return m.alarm.rang() || someKilled.MatchString(m.read("memory.events", "memory.oom_control"))
}

// limit is a quantity, or empty if there is none.
func (m *memory) limit() string {
	bytes, err := strconv.ParseInt(m.read("memory.max", "memory.limit_in_bytes"), 10, 64)
	if err != nil || bytes >= 1<<60 {
		return ""
	}
	// The kernel rounds a limit such as 1G down to whole pages.
	return resource.NewQuantity(bytes>>20<<20, resource.BinarySI).String()
}

func (m *memory) close() { m.alarm.close() }
