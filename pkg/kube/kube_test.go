package kube

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-ml/slipway/pkg/events"
)

func TestNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("a", 63)
	seen := map[string]string{}
	for _, text := range []string{"iris", "Iris", "7b", "s-7b", "a.b", "a-b", "a_b", "", "-", "é", long, long + "b", long + "c", long[:51] + "-" + long} {
		name := Name(text)
		if problems := validation.IsDNS1035Label(name); len(problems) > 0 {
			t.Errorf("Name(%q) = %q: %v", text, name, problems)
		}
		if other, taken := seen[name]; taken {
			t.Errorf("%q and %q are both named %q", text, other, name)
		}
		seen[name] = text
	}
	if seen["iris"] != "iris" || seen[long] != long {
		t.Errorf("a valid name was changed: %v", seen)
	}
}

func TestOwner(t *testing.T) {
	ref := events.ModelService("team-a", "iris")
	object := &metav1.ObjectMeta{Namespace: "team-a", Labels: Labels(ref)}
	if got, ok := Owner(object); !ok || got != ref {
		t.Errorf("Owner = %v, %v", got, ok)
	}
	for label := range Labels(ref) {
		object.Labels = Labels(ref)
		delete(object.Labels, label)
		if got, ok := Owner(object); ok {
			t.Errorf("without %s, Owner = %v", label, got)
		}
	}
}

func TestHolds(t *testing.T) {
	for _, c := range []struct {
		name, live, want string
		holds            bool
	}{
		{"a default", `{"a":1,"b":2}`, `{"a":1}`, true},
		{"an edit", `{"a":2}`, `{"a":1}`, false},
		{"a missing field", `{}`, `{"a":{"b":1}}`, false},
		{"an empty object", `{}`, `{"a":{},"b":null}`, true},
		{"an injected sidecar", `[{"name":"proxy"},{"name":"server","x":1}]`, `[{"name":"server"}]`, true},
		{"a missing container", `[{"name":"proxy"}]`, `[{"name":"server"}]`, false},
		{"an added argument", `["a","b"]`, `["a"]`, false},
		{"swapped arguments", `["b","a"]`, `["a","b"]`, false},
		{"another type", `{"a":{"b":1}}`, `{"a":1}`, false},
	} {
		var live, want any
		if json.Unmarshal([]byte(c.live), &live) != nil || json.Unmarshal([]byte(c.want), &want) != nil {
			t.Fatalf("%s: not JSON", c.name)
		}
		if got := holds(live, want); got != c.holds {
			t.Errorf("%s: holds = %v", c.name, got)
		}
	}
}

func TestConnectNamesABadKubeconfig(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{empty, empty + ".missing"} {
		if _, err := Connect(file); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("Connect(%s): %v", file, err)
		}
	}
}
