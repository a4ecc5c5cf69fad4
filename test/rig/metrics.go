package rig

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/testkit"
)

// Get fetches a page.
func Get(t testing.TB, url string) (code int, body string) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

// addresses finds where a log says that something listens.
func addresses(log, what string) (found []string) {
	for _, match := range regexp.MustCompile(`"address":"([^"]+)".*"message":"`+what).FindAllStringSubmatch(log, -1) {
		found = append(found, match[1])
	}
	return found
}

// Address waits until the process has logged the HOST:PORT of "the API" or "the metrics".
func (p *Process) Address(what string) string {
	p.t.Helper()
	testkit.Eventually(p.t, what, func() error {
		if addresses(p.Output(), what) == nil {
			return errors.New("it has logged no address")
		}
		return nil
	})
	return addresses(p.Output(), what)[0]
}

// Metrics scrapes all the processes, none of which may have restarted, and adds up each series. It needs metrics.listen.
func (d *Dev) Metrics() map[string]float64 {
	d.T.Helper()
	sums := map[string]float64{}
	for process := range d.Info().PIDs {
		log, _ := os.ReadFile(filepath.Join(d.Dir, "logs", process+".log"))
		for _, address := range addresses(string(log), "the metrics") {
			_, page := Get(d.T, "http://"+address+"/metrics")
			for line := range strings.Lines(page) {
				series, text, _ := strings.Cut(strings.TrimSpace(line), " ")
				if value, err := strconv.ParseFloat(text, 64); err == nil {
					sums[series] += value
				}
			}
		}
	}
	return sums
}

// AwaitMetrics polls until each series is there, and its sum over the processes is as wanted.
func (d *Dev) AwaitMetrics(want map[string]float64) {
	d.T.Helper()
	testkit.Eventually(d.T, "the metrics", func() (err error) {
		got := d.Metrics()
		for series, value := range want {
			if sum, ok := got[series]; !ok || sum != value {
				err = errors.Join(err, fmt.Errorf("%s is %v (present: %t), want %v", series, sum, ok, value))
			}
		}
		return err
	})
}
