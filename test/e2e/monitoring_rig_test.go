//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/test/rig"
)

func chartFile(name string) string {
	return filepath.Join(rig.Root(), "deploy", "chart", "files", name)
}

// prometheus is a real server that scrapes every second.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, settings string) prometheus {
	t.Helper()
	dir, address := t.TempDir(), rig.FreeAddress(t)
	file := rig.WriteFile(t, filepath.Join(dir, "prometheus.yaml"), "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"+settings)
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file", file, "--storage.tsdb.path", dir, "--web.listen-address", address, "--log.level", "warn")
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; test/tools.sh installs it", err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // it is killed as the test ends
	return prometheus{t: t, url: "http://" + address}
}

// finds polls until an expression has a result.
func (p prometheus) finds(expression string) {
	p.t.Helper()
	testkit.Eventually(p.t, expression, func() error {
		found, err := p.query(expression)
		if err == nil && found == 0 {
			err = errors.New("there is no result")
		}
		return err
	})
}

// query counts an expression's results.
func (p prometheus) query(expression string) (int, error) {
	resp, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []json.RawMessage }
	}
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || answer.Error != "" {
		return 0, fmt.Errorf("%s: %s", resp.Status, answer.Error)
	}
	return len(answer.Data.Result), nil
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func alertRules(t *testing.T) []alertRule {
	var file struct{ Groups []struct{ Rules []alertRule } }
	if err := yaml.Unmarshal(must(os.ReadFile(chartFile("alerts.yaml"))), &file); err != nil {
		t.Fatal(err)
	}
	return file.Groups[0].Rules
}

// dashboardQueries fills in Grafana's variables.
func dashboardQueries(t *testing.T, namespace string) (queries []string) {
	type dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	for _, panel := range rig.Decode[dashboard](t, must(os.ReadFile(chartFile("dashboard.json")))).Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$namespace", namespace, "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	return queries
}

func readManual(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
