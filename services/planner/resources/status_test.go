package resources

import (
	"encoding/json"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
)

// argoHealth runs the shipped check in the interpreter that Argo CD uses, on a resource of generation 2.
func argoHealth(t *testing.T, status api.ResourceStatus) string {
	t.Helper()
	var resource any
	data, _ := json.Marshal(map[string]any{"metadata": map[string]int{"generation": 2}, "status": status})
	if err := json.Unmarshal(data, &resource); err != nil {
		t.Fatal(err)
	}
	state := lua.NewState()
	defer state.Close()
	state.SetGlobal("obj", toLua(state, resource))
	if err := state.DoFile("../../../deploy/argocd/health.lua"); err != nil {
		t.Fatal(err)
	}
	if message := state.GetField(state.Get(-1), "message"); lua.LVAsString(message) == "" {
		t.Errorf("%+v has no message", status)
	}
	return state.GetField(state.Get(-1), "status").String()
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case string:
		return lua.LString(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	}
	return table
}

func TestWhatKubectlFluxAndArgoMakeOfEachState(t *testing.T) {
	in := func(phase api.Phase, reason fault.Reason) api.Status {
		return api.Status{Phase: phase, Reason: reason, Message: "why"}
	}
	rolledBack, scaled := []override{{"RolledBack", "rolled back"}}, []override{{"Scaled", "scaled"}}
	for name, c := range map[string]struct {
		report report
		// holds is the one of Ready, Reconciling and Stalled that is true, if any is.
		holds, argo string
	}{
		"planning":    {report{Status: in(api.PhaseProgressing, "")}, api.ConditionReconciling, "Progressing"},
		"ready":       {report{Status: in(api.PhaseReady, "")}, api.ConditionReady, "Healthy"},
		"canary":      {report{Status: in(api.PhaseCanary, "")}, api.ConditionReady, "Suspended"},
		"failed":      {report{Status: in(api.PhaseFailed, fault.CrashLoop)}, api.ConditionStalled, "Degraded"},
		"degraded":    {report{Status: in(api.PhaseDegraded, fault.CrashLoop), overrides: scaled}, "", "Degraded"},
		"no replicas": {report{Status: in(api.PhaseStopped, "")}, "", "Healthy"},
		"scaled":      {report{Status: in(api.PhaseReady, ""), overrides: scaled}, api.ConditionReady, "Suspended"},
		"rolled back": {report{Status: in(api.PhaseReady, ""), overrides: rolledBack, displaced: true}, "", "Suspended"},
		"deleting":    {report{Status: in(api.PhaseDeleting, "")}, api.ConditionReconciling, "Progressing"},
	} {
		status := c.report.status(2, nil)
		for _, kind := range []string{api.ConditionReady, api.ConditionReconciling, api.ConditionStalled} {
			if meta.IsStatusConditionTrue(status.Conditions, kind) != (kind == c.holds) {
				t.Errorf("%s: %+v", name, meta.FindStatusCondition(status.Conditions, kind))
			}
		}
		if got := argoHealth(t, status); got != c.argo {
			t.Errorf("%s is %s to Argo CD, want %s", name, got, c.argo)
		}
		if got := argoHealth(t, c.report.status(1, nil)); got != "Progressing" {
			t.Errorf("%s, said of an earlier generation, is %s to Argo CD", name, got)
		}
	}
}
