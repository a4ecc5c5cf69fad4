//go:build e2e && linux

package faults

import (
	"fmt"
	"slices"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

// steps are the writes of each stage's process, for a change of code and weights. A handler runs between claim and commit.
var steps = map[events.Stage][]string{
	events.StagePlan:   {"vouch", "publish request-created", "record", "claim", "commit", "publish request-planned", "clear the outbox", "ack"},
	events.StageBuild:  {"claim", "remember the image", "commit", "publish image-built", "clear the outbox", "ack"},
	events.StageSeed:   {"claim", "commit", "publish models-seeded", "clear the outbox", "ack"},
	events.StageDeploy: {"claim", "commit", "ack", "report the outcome", "publish service-ready", "clear the outbox"},
}

// Each step is met twice: the worker dies before its write leaves, and after that is made but not yet answered.
func TestACrashAtEveryStep(t *testing.T) {
	t.Parallel()
	for stage, steps := range steps {
		t.Run(string(stage), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, layout{size: 1}, newOnHost)
			tp := &tap{site: s, stage: stage}
			for _, name := range events.Stages() {
				if name == stage {
					tp.worker = s.addWorker(name, tp.toEtcd, tp.toNATS)
				} else {
					s.addWorker(name, s.direct, s.direct)
				}
			}
			s.awaitStarted()
			traps := []*trap{{}} // the first only looks on
			for _, step := range steps {
				traps = append(traps, &trap{step: step}, &trap{step: step, after: true})
			}
			sc := newScript(s, 1, len(traps), len(traps))
			for _, tenant := range sc.tenants {
				s.client.send(t.Context(), sc.renew(tenant))()
			}
			s.rest()

			for i, tr := range traps {
				tr.namespace, tr.own = sc.tenants[i].ref.Namespace, map[string]bool{}
				tp.trap.Store(tr)
				s.client.send(t.Context(), sc.renew(sc.tenants[i]))()
				testkit.Eventually(t, fmt.Sprintf("the step %q", tr.step), func() error {
					tr.mu.Lock()
					defer tr.mu.Unlock()
					if tr.sprung.Load() || i == 0 && slices.Equal(slices.Sorted(slices.Values(tr.steps)), slices.Sorted(slices.Values(steps))) {
						return nil
					}
					return fmt.Errorf("the steps so far are %q", tr.steps)
				})
			}
			s.rest()
			holds(t, s.judge(sc))
			for i, tenant := range sc.tenants {
				if status := look[api.Status](s, tenant.ref, ""); status.Revision != 2 || status.ServingRevision != 2 || s.ask(tenant.ref).Mark != tenant.wants.Mark {
					t.Errorf("after a crash at %q (once it was written: %t), the status is %+v", traps[i].step, traps[i].after, status)
				}
			}
		})
	}
}

// renew asks for code and weights that are both new.
func (sc *script) renew(t *tenant) request {
	sc.drawn++
	name := fmt.Sprint("new-", sc.drawn)
	return sc.apply(t, promises.Wants{Code: name, Mark: name, WeightsURL: sc.site.origin.url("/" + name + "/weights.bin")})
}
