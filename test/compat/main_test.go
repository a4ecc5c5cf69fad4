// Package compat holds this version to what each released one offered and stored. docs/releases.md has the promises.
package compat

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/slipway-ml/slipway/test/rig"
)

var (
	record    = flag.Bool("record", false, "write this version's fixtures, and then test them")
	overwrite = flag.Bool("overwrite", false, "let -record replace fixtures, which is wrong once their version is released")
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func TestReleases(t *testing.T) {
	current := filepath.Join("testdata", chartVersion())
	_, missing := os.Stat(current)
	switch {
	case *record && missing == nil && !*overwrite:
		t.Fatalf("%s exists, and a released version's fixtures never change; if it is not released yet, add -overwrite", current)
	case *record && !t.Run("record", func(t *testing.T) { recordInto(t, current) }):
		return
	case !*record && missing != nil:
		t.Errorf("the chart's version has no fixtures; run go test ./test/compat -record")
	}
	t.Run("surface", func(t *testing.T) {
		t.Parallel()
		offered := surface(t)
		eachVersion(t, func(t *testing.T, f fixture) { stillOffers(t, f, offered) })
	})
	for name, test := range map[string]func(*testing.T, fixture){
		"documents": readsDocuments, "records": keepsEveryField, "backup": restoresTheBackup, "upgrade": goesOnWorking,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachVersion(t, test)
		})
	}
}

func eachVersion(t *testing.T, test func(*testing.T, fixture)) {
	for _, dir := range must(filepath.Glob("testdata/[0-9]*")) {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, fixture(must(filepath.Abs(dir)))) })
	}
}

func chartVersion() string {
	chart := must(os.ReadFile(filepath.Join(rig.Root(), "deploy/chart/Chart.yaml")))
	return string(regexp.MustCompile(`(?m)^appVersion: *"?([^"\s]+)`).FindSubmatch(chart)[1])
}

// must is for reading the repository and the fixtures, where nothing is under test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("compat: %w", err))
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
