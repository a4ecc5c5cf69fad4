//go:build e2e && linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/faults/promises"
)

// originSecret holds the origin's token on a cluster. The local target reads its environment instead.
const originSecret = "origin"

// request is one sending of an event.
type request struct {
	promises.Request
	data     any
	overNATS bool
	// weights names what the origin is to have at its URL by then, and kept says that Slipway is to fetch them only once.
	weights string
	kept    bool
}

// tenant is a service as its owner thinks of it, who does not wait to hear what became of a request.
type tenant struct {
	ref      events.Ref
	delivery spec.Delivery
	exists   bool
	wants    promises.Wants
	sent     []request
}

// script draws requests. They depend on its seed alone, and not on what the run does.
type script struct {
	site    *site
	random  *rand.Rand
	tenants []*tenant
	last    *tenant
	drawn   int
}

func newScript(s *site, seed uint64, namespaces, services int) *script {
	sc := &script{site: s, random: rand.New(rand.NewPCG(seed, 1))}
	var names []string
	for range namespaces {
		names = append(names, s.target.namespace())
	}
	deliveries := s.target.deliveries()
	for i := range services {
		sc.tenants = append(sc.tenants, &tenant{ref: events.ModelService(names[i%namespaces], fmt.Sprint("svc-", i)), delivery: deliveries[i%len(deliveries)]})
	}
	sc.last = sc.tenants[0]
	return sc
}

// moves are what the owner of a service that exists does, each with its weight.
var moves = []struct {
	weight int
	draw   func(*script, *tenant) request
}{
	{16, func(sc *script, t *tenant) request { return sc.apply(t, promises.Wants{WeightsURL: sc.weightsURL(t)}) }},
	{10, func(sc *script, t *tenant) request { return sc.apply(t, promises.Wants{Code: sc.name("code")}) }},
	{10, func(sc *script, t *tenant) request { return sc.apply(t, promises.Wants{Mark: sc.name("mark")}) }},
	{6, func(sc *script, t *tenant) request { return sc.apply(t, promises.Wants{}) }},
	{5, (*script).moveWeights},
	{12, (*script).patch},
	{14, (*script).repeat},
	{10, func(sc *script, t *tenant) request { return sc.command(t, events.RequestRolledBack) }},
	{8, func(sc *script, t *tenant) request { return sc.command(t, events.RequestDeleted) }},
	{9, (*script).blunder},
}

func (sc *script) next() request {
	sc.drawn++
	// A third follow the one before on its heels, and so race it.
	if sc.random.IntN(3) > 0 {
		sc.last = sc.tenants[sc.random.IntN(len(sc.tenants))]
	}
	r := sc.move(sc.last)
	r.overNATS = sc.random.IntN(2) == 0
	sc.last.sent = append(sc.last.sent, r)
	return r
}

func (sc *script) move(t *tenant) request {
	// Now and then a request comes for a service that has been deleted.
	if !t.exists && (len(t.sent) == 0 || sc.random.IntN(4) > 0) {
		return sc.create(t)
	}
	total := 0
	for _, m := range moves {
		total += m.weight
	}
	for i, pick := 0, sc.random.IntN(total); ; i++ {
		if pick -= moves[i].weight; pick < 0 {
			return moves[i].draw(sc, t)
		}
	}
}

// name is new, or one time in four that of an earlier request, whose work may then be at hand.
func (sc *script) name(kind string) string {
	if sc.random.IntN(4) == 0 {
		return fmt.Sprint(kind, "-", sc.random.IntN(4))
	}
	return fmt.Sprint(kind, "-", sc.drawn+4)
}

// Each delivery has its own weights, since each keeps them in its own way or not at all.
func (sc *script) weightsURL(t *tenant) string {
	return sc.site.origin.url(fmt.Sprintf("/%s/%s/%s/weights.bin", t.ref.Namespace, t.delivery, sc.name("weights")))
}

func (sc *script) request(t *tenant, name events.Name, wants promises.Wants, data any) request {
	r := request{Request: promises.Request{ID: fmt.Sprint("r", sc.drawn), Ref: t.ref, Name: name, Wants: wants}, data: data, kept: t.delivery != spec.DeliveryInit}
	if !strings.Contains(wants.WeightsURL, "/latest/") && wants.Flaw != promises.Missing {
		r.weights = strings.TrimPrefix(wants.WeightsURL, sc.site.origin.url(""))
	}
	return r
}

func (sc *script) create(t *tenant) request {
	return sc.apply(t, promises.Wants{Code: sc.name("code"), WeightsURL: sc.weightsURL(t), Mark: sc.name("mark")})
}

// apply sends the whole document, with a change.
func (sc *script) apply(t *tenant, change promises.Wants) request {
	t.exists, t.wants = true, change.Over(t.wants)
	return sc.request(t, events.RequestCreated, t.wants, sc.site.document(t, t.wants))
}

// moveWeights applies the same URL with other bytes behind it. Pods that read the origin at each start could not outlive that.
func (sc *script) moveWeights(t *tenant) request {
	if t.delivery == spec.DeliveryInit {
		return sc.apply(t, promises.Wants{WeightsURL: sc.weightsURL(t)})
	}
	r := sc.apply(t, promises.Wants{WeightsURL: sc.site.origin.url(fmt.Sprintf("/%s/latest/weights.bin", t.ref))})
	r.weights = fmt.Sprint("latest-", sc.drawn)
	return r
}

func (sc *script) patch(t *tenant) request {
	change := promises.Wants{Mark: sc.name("mark")}
	patch := map[string][]map[string]string{"env": {{"name": "MARK", "value": change.Mark}}}
	if sc.random.IntN(2) == 0 {
		change = promises.Wants{WeightsURL: sc.weightsURL(t)}
		patch = map[string][]map[string]string{"models": {{"name": "weights", "uri": change.WeightsURL}}}
	}
	t.wants = change.Over(t.wants)
	return sc.request(t, events.RequestPatched, change, map[string]any{"spec": patch})
}

// repeat sends one of the last few requests again, id and all.
func (sc *script) repeat(t *tenant) request {
	return t.sent[len(t.sent)-1-sc.random.IntN(min(len(t.sent), 4))]
}

func (sc *script) command(t *tenant, name events.Name) request {
	t.exists = t.exists && name != events.RequestDeleted
	return sc.request(t, name, promises.Wants{}, struct{}{})
}

// blunder sends a document that cannot work, which its owner then forgets.
func (sc *script) blunder(t *tenant) request {
	flaws := []promises.Flaw{promises.Invalid, promises.Missing, promises.WrongSum, promises.NeverReady, promises.Crashing}
	wants := promises.Wants{Mark: fmt.Sprint("blunder-", sc.drawn), Flaw: flaws[sc.random.IntN(len(flaws))]}.Over(t.wants)
	if wants.Flaw == promises.Missing {
		wants.WeightsURL = sc.site.origin.url("/missing/weights.bin")
	}
	return sc.request(t, events.RequestCreated, wants, sc.site.document(t, wants))
}

func (s *site) document(t *tenant, wants promises.Wants) map[string]any {
	model := map[string]any{"name": "weights", "uri": wants.WeightsURL, "delivery": t.delivery, "secret": originSecret}
	body := map[string]any{
		"build":   map[string]string{"context": s.origin.codeURL(wants.Code), "base": "scratch"},
		"command": []string{"/app/replica", "/app/code.txt"}, "readyPath": "/ready", "models": []any{model},
		"env": []map[string]string{
			{"name": "SERVICE", "value": t.ref.String()}, {"name": "WITNESS", "value": s.witness},
			{"name": "MARK", "value": wants.Mark}, {"name": "FLAW", "value": string(wants.Flaw)},
		},
	}
	switch wants.Flaw {
	case promises.Invalid:
		body["replica"] = 2
	case promises.WrongSum:
		model["sha256"] = strings.Repeat("0", 64)
	case promises.NeverReady, promises.Crashing:
		body["rollout"] = map[string]string{"timeout": "8s"}
	}
	return map[string]any{"apiVersion": "slipway.dev/v1", "kind": "ModelService", "metadata": map[string]string{"name": t.ref.Name}, "spec": body}
}
