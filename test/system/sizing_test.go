package system

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/intake"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/test/rig"
)

func (y *yard) estimable() spec.SizingRequest {
	file := rig.Estimable(y.t)
	y.Exits(0, "plan", "-f", file)
	return rig.Decode[spec.SizingRequest](y.t, y.Exits(0, "upload", "-f", file, "-o", "json").Stdout)
}

func TestSizingRequestsThroughEachDoor(t *testing.T) {
	t.Parallel()
	y := newYard(t)
	q, b, ref := y.estimable(), y.bus(), events.SizingRequest("default", "iris")
	post := func(id string, code int) api.Status {
		t.Helper()
		return y.http(http.MethodPost, "/v1/events?wait=1m", nil, cloudEvent(t, id, events.RequestCreated, q)).status(t, code)
	}
	send := func(id string, name events.Name, data any, outcome events.Name) heard {
		t.Helper()
		b.publish(&nats.Msg{Subject: ref.Subject(name), Data: cloudEvent(t, id, name, data)})
		return b.ends(id, outcome)
	}

	read := post("read", http.StatusOK)
	if found := read.Sizing; read.Phase != api.PhaseStopped || found.Method != api.MethodEstimate || len(found.Measurements) == 0 || found.Result.Spec.Resources == nil {
		t.Fatalf("the estimate is %s, with %+v", read.Phase, found)
	}
	exported := y.Exits(0, "export", "iris", "-o", "json").Stdout
	if got, want := string(toJSON(t, rig.Decode[spec.ModelService](t, exported))), string(toJSON(t, read.Sizing.Result)); got != want {
		t.Errorf("the export is %s, and the result %s", got, want)
	}
	// Its log ends with its work, which is no lost connection.
	y.Exits(0, "logs", "sizingrequest/iris", "--follow")
	send("scale", events.RequestScaled, object{"replicas": 2}, events.RequestRejected)

	applied := send("apply", events.RequestPatched, object{"spec": object{"result": object{"apply": true}}}, events.ServiceReady)
	rig.Answers(t, applied.Data.URL, "setosa")
	if made := y.Status("iris"); made.Kind != spec.KindModelService || made.RequestedBy != (api.Requester{Name: "ci", Via: api.ViaNATS}) {
		t.Errorf("the service is %+v", made)
	}
	// Its own service takes a new result.
	q.Spec.Result, q.Spec.Service.Replicas = spec.SizingResult{Apply: true, Labels: map[string]string{"sized": "again"}}, nil
	q.Spec.Service.Args = []string{"--model", "$(MODEL_DIR_WEIGHTS)"}
	if post("again", http.StatusOK); y.Status("iris").Revision != 2 {
		t.Errorf("the service is %+v", y.Status("iris"))
	}

	// Once another has changed it, it is theirs.
	y.Exits(0, "set", "iris", "--env", "MINE=1")
	if same := post("same", http.StatusOK); same.Phase != api.PhaseStopped || same.Request.Changed {
		t.Errorf("the same request is %+v", same)
	}
	q.Spec.Targets.InterTokenLatency = &metav1.Duration{Duration: 2 * time.Second}
	if taken := post("taken", http.StatusUnprocessableEntity); taken.Reason != fault.NameTaken || y.Status("iris").Revision != 3 {
		t.Errorf("the request is %+v, and the service %+v", taken, y.Status("iris"))
	}

	q.Spec.Profiler = &spec.Profiler{}
	if refused := post("profiler", http.StatusUnprocessableEntity); refused.Reason != fault.Unsupported || !strings.Contains(refused.Message, "spec.profiler") {
		t.Errorf("a profiler gives %+v", refused)
	}
	forged := strings.Replace(string(cloudEvent(t, "forged", events.RequestCreated, y.uploaded)), `"ci"`, `"`+intake.SizingSource+`"`, 1)
	b.publish(&nats.Msg{Subject: events.ModelService("default", "iris").Subject(events.RequestCreated), Data: []byte(forged)})
	b.ends("forged", events.RequestRejected)

	y.Exits(0, "delete", "sizingrequest/iris")
	rig.Answers(t, applied.Data.URL, "setosa")
}
