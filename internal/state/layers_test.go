package state

import (
	"fmt"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/testkit"
)

func TestOnlyANamespacesOldestLayersAreForgotten(t *testing.T) {
	s := open(t, testkit.Etcd(t))
	mine, other := s.Layers("a"), s.Layers("ab")
	for _, key := range []string{"2", "0", "1"} {
		for _, layers := range []Layers{other, mine} {
			if err := layers.PutLayer(t.Context(), api.Layer{Key: key}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := mine.prune(t.Context(), 2); err != nil {
		t.Fatal(err)
	}
	var kept string
	for _, layers := range []Layers{mine, other} {
		for i := range 3 {
			if found, _ := layers.Layer(t.Context(), fmt.Sprint(i)); found != nil {
				kept += found.Key
			}
		}
	}
	if kept != "01012" {
		t.Errorf("kept %s", kept)
	}
}
