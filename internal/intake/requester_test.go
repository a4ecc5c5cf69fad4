package intake

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// A door's word is left behind if its process dies, and a publisher on the bus may know the event's id.
func TestADoorVouchesOnlyForTheDataThatItSaw(t *testing.T) {
	store, err := state.Open(testkit.Etcd(t))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	user := api.Requester{Name: "ann", Via: api.ViaKubernetes}
	for data, want := range map[string]api.Requester{"seen": user, "other": {Name: "ci", Via: api.ViaNATS}} {
		event := func(text string) Event {
			in, err := read("slipway.team.modelservice."+data+".request-created", `"data": "spec: `+text+`"`)
			if err != nil {
				t.Fatal(err)
			}
			return in
		}
		vouched := event("seen")
		_, err := store.Update(t.Context(), func(tx *state.Tx) error {
			tx.PutVoucher("team", vouched.Cause.Key, &state.Voucher{By: user, DataDigest: vouched.dataDigest(), At: tx.Now})
			req, err := event(data).Record(tx, state.Place{})
			if err == nil && req.By != want {
				t.Errorf("the data %q is put down to %+v, want %+v", data, req.By, want)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
