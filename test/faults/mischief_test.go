//go:build e2e && linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/lifecycle"
	"github.com/slipway-ml/slipway/internal/stage"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

// faultsAtOnce is how many parts may be broken together.
const faultsAtOnce = 3

// mischief is a kind of fault.
type mischief struct {
	name string
	// part is what it breaks. Two faults of one part do not overlap.
	part string
	// It lasts between least and twice that.
	least time.Duration
	// causes lists the reasons for which it may fail a sound revision.
	causes []fault.Reason
	begin  func(*rand.Rand) (victim string, heal func())
}

func (s *site) mischiefs() []mischief {
	all := slices.Concat(s.ofCluster("etcd", s.etcd, s.record.etcdLeader), s.ofCluster("NATS", s.nats, s.client.natsLeader), s.ofServers())
	for _, name := range events.Stages() {
		all = append(all, s.ofStage(name)...)
	}
	return all
}

func kill(n *node) (heal func()) {
	n.kill()
	return n.start
}

func pause(n *node) (heal func()) {
	n.signal(syscall.SIGSTOP)
	return func() { n.signal(syscall.SIGCONT) }
}

func names(members []*member) (all []string) {
	for _, m := range members {
		all = append(all, m.name)
	}
	return all
}

func (s *site) ofStage(name events.Stage) []mischief {
	process := lifecycle.Process(name)
	of := func(what string, least time.Duration, do func(*node) func()) mischief {
		return mischief{name: fmt.Sprintf(what, process), part: process, least: least, begin: func(random *rand.Rand) (string, func()) {
			victim := s.busyWorker(name, random)
			return victim.name, do(victim)
		}}
	}
	return []mischief{
		of("kill -9 of a %s", time.Second, kill),
		of("a %s paused past its lease", lease+time.Second, pause),
		of("a %s cut off from etcd", lease, func(n *node) func() { return s.network.cut(n.name, names(s.etcd)...) }),
		of("a %s cut off from NATS", lease, func(n *node) func() { return s.network.cut(n.name, names(s.nats)...) }),
	}
}

// busyWorker returns a process in the middle of a task, or any if no task comes soon.
func (s *site) busyWorker(name events.Stage, random *rand.Rand) *node {
	anyone, into := s.workers[name][random.IntN(len(s.workers[name]))], time.Duration(random.Int64N(int64(30*time.Millisecond)))
	select {
	case pid := <-s.record.claimed[name]:
		if i := slices.IndexFunc(s.workers[name], func(n *node) bool { return n.pid() == pid }); i >= 0 {
			stage.Sleep(s.t.Context(), into)
			return s.workers[name][i]
		}
	case <-time.After(3 * time.Second):
	}
	return anyone
}

func (s *site) ofCluster(part string, members []*member, leader func() *member) []mischief {
	anyone := func() *member { return nil }
	of := func(what string, who func() *member, do func(*member) func()) mischief {
		return mischief{name: fmt.Sprintf(what, part), part: part, least: 3 * time.Second, begin: func(random *rand.Rand) (string, func()) {
			victim := members[random.IntN(len(members))]
			if chosen := who(); chosen != nil {
				victim = chosen
			}
			return victim.name, do(victim)
		}}
	}
	return []mischief{
		of("kill -9 of the leader of %s", leader, func(m *member) func() { return kill(m.node) }),
		of("the leader of %s paused", leader, func(m *member) func() { return pause(m.node) }),
		of("the leader of %s cut off from its peers", leader, func(m *member) func() { return s.network.cut(m.name, names(members)...) }),
		of("a member of %s cut off from all", anyone, func(m *member) func() {
			others := names(members)
			for _, workers := range s.workers {
				for _, n := range workers {
					others = append(others, n.name)
				}
			}
			return s.network.cut(m.name, others...)
		}),
		// NATS turns JetStream off when its disk is full, so the member is restarted once there is room.
		of("a full disk under a member of %s", anyone, func(m *member) func() {
			free := m.disk.fill()
			return func() { free(); kill(m.node)() }
		}),
		{name: "a restart of all of " + part, part: part, least: time.Second, begin: func(*rand.Rand) (string, func()) {
			for _, m := range members {
				m.kill()
			}
			return part, func() {
				for _, m := range members {
					m.start()
				}
			}
		}},
	}
}

func (s *site) ofServers() (all []mischief) {
	add := func(name, part string, do func() func(), causes ...fault.Reason) {
		all = append(all, mischief{name: name, part: part, least: 2 * time.Second, causes: causes, begin: func(*rand.Rand) (string, func()) { return part, do() }})
	}
	for how, what := range []string{dropping: "drops connections", refusing: "answers 503", throttling: "answers 429", silent: "is silent", cutting: "cuts its answers short"} {
		if how := ailment(how); how != well {
			add("the origin "+what, "origin", func() func() { return s.origin.set(how) })
			add("the registry "+what, "registry", func() func() { return s.front.set(how) })
		}
	}
	add("the origin sends wrong bytes", "origin", func() func() { return s.origin.set(corrupting) }, fault.ChecksumMismatch)
	add("a full disk under the stages", "data", s.data.fill, fault.NoSpace)
	for _, d := range s.target.disks() {
		add("a full disk under the registry", "registry", d.fill)
	}
	return all
}

// troublemaker deals the kinds of fault like a pack of cards, so that none comes twice before all have come.
type troublemaker struct {
	site *site
	// due is how many faults there may be so far, and begun how many there are.
	due, begun atomic.Int64
}

// run makes the faults that are due until ctx ends, and returns once all are healed.
func (tm *troublemaker) run(ctx context.Context, seed uint64) {
	s, random := tm.site, rand.New(rand.NewPCG(seed, 2))
	pack, room, parts := s.mischiefs(), make(chan struct{}, faultsAtOnce), map[string]*sync.Mutex{}
	for _, m := range pack {
		parts[m.part] = &sync.Mutex{}
	}
	var running sync.WaitGroup
	defer running.Wait()
	for dealt := 0; ; dealt++ {
		for dealt >= int(tm.due.Load()) {
			if !stage.Sleep(ctx, 10*time.Millisecond) {
				return
			}
		}
		if dealt%len(pack) == 0 {
			random.Shuffle(len(pack), func(i, j int) { pack[i], pack[j] = pack[j], pack[i] })
		}
		m, own := pack[dealt%len(pack)], rand.New(rand.NewPCG(seed, random.Uint64()))
		room <- struct{}{}
		running.Go(func() {
			defer func() { <-room }()
			parts[m.part].Lock()
			defer parts[m.part].Unlock()
			tm.make(m, own)
		})
	}
}

func (tm *troublemaker) make(m mischief, random *rand.Rand) {
	s, lasts := tm.site, m.least+time.Duration(random.Int64N(int64(m.least)))
	f := promises.Fault{Kind: m.name, Causes: m.causes, From: time.Now()}
	victim, heal := m.begin(random)
	tm.begun.Add(1)
	s.journal.notef("FAULT", "%s (%s), for %s", m.name, victim, lasts.Round(time.Millisecond))
	stage.Sleep(s.t.Context(), lasts)
	heal()
	s.journal.notef("HEALED", "%s (%s)", m.name, victim)
	f.Victim, f.To = victim, time.Now()
	s.journal.write(func(h *promises.History) { h.Faults = append(h.Faults, f) })
}
