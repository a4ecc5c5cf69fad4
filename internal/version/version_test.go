package version

import "testing"

func TestEveryWayToBuildAReleaseNamesItAlike(t *testing.T) {
	for _, c := range []struct{ stamp, module, want string }{
		{"0.1.0", "(devel)", "0.1.0"},
		{"0.1.0", "v0.0.0-20260101000000-abcdef123456", "0.1.0"},
		{"", "v0.1.0", "0.1.0"},
		{"", "v0.1.1-0.20260101000000-abcdef123456+dirty", "0.1.1-0.20260101000000-abcdef123456+dirty"},
		{"", "(devel)", "devel"},
		{"", "", "devel"},
	} {
		if got := choose(c.stamp, c.module); got != c.want {
			t.Errorf("stamp %q and module %q give %q, want %q", c.stamp, c.module, got, c.want)
		}
	}
}
