package hosts

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestTemplatesThatCouldCollideAreRefused(t *testing.T) {
	for _, template := range []Template{
		"{name}.example.com", "{name}-{namespace}.example.com", "{name}--{namespace}.example.com", "example.com",
		"{name}-api.{namespace}.example.com", "{name}.{namespace}.Example.com", "{name}.{namespace}.{cluster}.com",
		"{hash}.{name}-{namespace}.example.com", Template("{name}.{namespace}." + strings.Repeat("long.", 26) + "com"),
	} {
		if template.Validate() == nil {
			t.Errorf("%s is taken", template)
		}
	}
}

func TestHostsAreValidAndDistinct(t *testing.T) {
	name, namespace := strings.Repeat("n", 59), strings.Repeat("s", 39)
	services := [][2]string{
		{"a-b", "c"}, {"a", "b-c"}, {"c", "a-b"}, {"b-c", "a"},
		{namespace + "1", name + "1"}, {namespace + "1", name + "2"}, {namespace + "2", name + "1"}, {strings.Repeat("a-", 31) + "a", strings.Repeat("b-", 31) + "b"},
	}
	for _, template := range []Template{"{name}.{namespace}.example.com", "{name}-{namespace}-{hash}.example.com", "{hash}-{name}.example.com", "{name}-{hash}.{namespace}.example.com"} {
		if err := template.Validate(); err != nil {
			t.Fatalf("%s: %v", template, err)
		}
		seen := map[string]bool{}
		for _, s := range services {
			host := template.Host(s[0], s[1])
			for label := range strings.SplitSeq(host, ".") {
				if len(validation.IsDNS1123Label(label)) > 0 {
					t.Errorf("%s is not a host", host)
				}
			}
			if seen[host] {
				t.Errorf("two services get %s", host)
			}
			seen[host] = true
			if template.Reserves(host, s[0], s[1]) || !template.Reserves(host, "other", s[1]) {
				t.Errorf("%s is not kept for %s alone", host, s[0])
			}
		}
		if template.Reserves("www.example.com", "a", "b") {
			t.Errorf("%s reserves a host that it never gives", template)
		}
	}
}
