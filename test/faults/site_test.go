//go:build e2e && linux

package faults

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
	"github.com/slipway-ml/slipway/test/rig"
)

// lease is short, so that a run can outlast it hundreds of times.
const lease = 3 * time.Second

const (
	apiToken         = "the API's token"
	natsToken        = "the token for NATS"
	registryPassword = "the registry's password"
	originToken      = "the origin's token"
	urlSignature     = "the signature of a URL"
)

// No request gets through without these, so each is in Slipway's hands.
var secrets = map[string]string{
	apiToken: "hushApi7c1f09d2b6e4", natsToken: "hushNats52aa3e907d1b", registryPassword: "hushRegistry6b80c4f1",
	originToken: "hushOrigin93de17a5c2", urlSignature: "hushSigned0f4b8e62d7",
}

// site is an installation of Slipway with all that it depends on, and the means to break each part.
type site struct {
	layout
	t       *testing.T
	dir     string
	journal *journal
	network *network
	target  target

	etcd, nats []*member
	peerURLs   map[string]string
	record     *record
	client     *client
	origin     *origin
	front      *front
	witness    string
	// data holds the stages' files, and so on the local target the stores.
	data    disk
	workers map[events.Stage][]*node
}

// layout is what runs may vary.
type layout struct {
	// size is the number of NATS nodes, and of etcd members.
	size int
	// mounts gives each part a disk that can be filled.
	mounts bool
	// binary takes the place of slipway.
	binary string
}

// newSite starts all but Slipway itself.
func newSite(t *testing.T, l layout, newTarget func(*site) target) *site {
	s := &site{layout: l, t: t, dir: t.TempDir(), network: newNetwork(t), workers: map[events.Stage][]*node{}}
	s.journal = &journal{history: promises.History{Exits: map[int]time.Time{}, Secrets: secrets}}
	t.Cleanup(func() {
		if t.Failed() {
			s.journal.keep(t)
		}
	})
	s.data, s.target = s.newDisk("data"), newTarget(s)
	must(0, os.Mkdir(s.data.dir+"/tmp", 0o755))
	s.startEtcd()
	s.startNATS()
	s.origin = newOrigin(t, s.target.host(), s.journal, must(replica()))
	s.front, s.witness = s.newFront(s.target.registry()), s.startWitness()
	s.record, s.client = s.followRecord(), s.newClient()
	return s
}

var replica = sync.OnceValues(func() ([]byte, error) {
	program := filepath.Join(filepath.Dir(rig.Binary()), "replica")
	if err := compile("-o", program, "./test/faults/testdata/replica"); err != nil {
		return nil, err
	}
	return os.ReadFile(program)
})

func compile(args ...string) error {
	build := exec.Command("go", append([]string{"build", "-ldflags=-s -w"}, args...)...)
	build.Dir, build.Env = rig.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%s%w", out, err)
	}
	return nil
}

// handedOut keeps an address whose server is down from going to another.
var handedOut sync.Map

func (s *site) address() string {
	for {
		address := rig.FreeAddress(s.t)
		if _, taken := handedOut.LoadOrStore(address, true); !taken {
			return address
		}
	}
}

// way returns the address at which a stage's process is to reach a server.
type way func(worker string, to *member) string

func (s *site) direct(worker string, to *member) string {
	return s.network.link(worker, to.name, to.client)
}

func (s *site) addWorker(stage events.Stage, toEtcd, toNATS way) *node {
	process := lifecycle.Process(stage)
	n := &node{site: s, process: process, name: fmt.Sprint(process, "-", len(s.workers[stage]))}
	var endpoints, urls []string
	for i := range s.size {
		endpoints = append(endpoints, toEtcd(n.name, s.etcd[i]))
		urls = append(urls, "nats://"+secrets[natsToken]+"@"+toNATS(n.name, s.nats[i]))
	}
	listen := s.address()
	if stage == events.StagePlan {
		s.client.doors = append(s.client.doors, "http://"+listen)
	}
	env := append(rig.Environ(),
		"TMPDIR="+s.data.dir+"/tmp", "SLIPWAY_DATA_DIR="+s.data.dir, "SLIPWAY_LOG_LEVEL=debug",
		"SLIPWAY_API_LISTEN="+listen, "SLIPWAY_API_TOKEN="+secrets[apiToken],
		"SLIPWAY_ETCD_ENDPOINTS="+strings.Join(endpoints, ","), "SLIPWAY_ETCD_LEASE_TTL="+lease.String(),
		"SLIPWAY_RETENTION_ETCD_HISTORY=forever", // the checker reads all of it
		"SLIPWAY_NATS_URL="+strings.Join(urls, ","), fmt.Sprint("SLIPWAY_NATS_REPLICAS=", s.size),
		"SLIPWAY_REGISTRY_ADDRESS="+s.front.address, "SLIPWAY_REGISTRY_PLAIN_HTTP=true",
		"SLIPWAY_REGISTRY_USERNAME="+registryUser, "SLIPWAY_REGISTRY_PASSWORD="+secrets[registryPassword],
		"SLIPWAY_SOURCES_ALLOW_ADDRESSES="+s.target.host(), "SLIPWAY_SOURCES_IDLE_TIMEOUT=3s",
	)
	env = append(env, s.target.settings()...)
	n.supervise(func() *exec.Cmd {
		cmd := exec.Command(cmp.Or(s.binary, rig.Binary()), "serve", process)
		cmd.Env = env
		return cmd
	})
	s.workers[stage] = append(s.workers[stage], n)
	return n
}
