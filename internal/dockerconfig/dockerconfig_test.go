package dockerconfig_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/dockerconfig"
)

// configOf gives each key a login that is named after it.
func configOf(keys ...string) []byte {
	var entries []string
	for _, key := range keys {
		entries = append(entries, fmt.Sprintf(`%q: {"username": %q, "password": "p"}`, key, key))
	}
	return []byte(`{"auths": {` + strings.Join(entries, ",") + `}}`)
}

func find(t *testing.T, repository string, configs ...[]byte) (string, error) {
	t.Helper()
	repo, err := name.NewRepository(repository)
	if err != nil {
		t.Fatal(err)
	}
	login, err := dockerconfig.Find(repo, configs...)
	return login.Username, err
}

func TestALoginServesOnlyWhatItWasGivenFor(t *testing.T) {
	configs := [][]byte{
		configOf("reg.example", "https://index.docker.io/v1/", "*.cloud.example", "https://Paths.example/team/"),
		configOf("reg.example/team", "https://reg.example", "eu.cloud.example", "port.example:5000", "[::1]:5000"),
	}
	for repository, want := range map[string]string{
		"reg.example/app":                 "reg.example",
		"reg.example:443/app":             "reg.example",
		"reg.example/team":                "reg.example/team",
		"reg.example/team/app":            "reg.example/team",
		"reg.example/team-b/app":          "reg.example",
		"python":                          "https://index.docker.io/v1/",
		"paths.example/team/app":          "https://Paths.example/team/",
		"us.cloud.example/app":            "*.cloud.example",
		"eu.cloud.example/app":            "eu.cloud.example",
		"port.example:5000/app":           "port.example:5000",
		"[::1]:5000/app":                  "[::1]:5000",
		"paths.example/other/app":         "",
		"port.example/app":                "",
		"reg.example:5000/app":            "",
		"sub.reg.example/app":             "",
		"reg.example.other.example/app":   "",
		"cloud.example/app":               "",
		"a.b.cloud.example/app":           "",
		"us.cloud.example:5000/app":       "",
		"other.example/reg.example/app":   "",
		"us.cloud.example.other.test/app": "",
	} {
		if got, err := find(t, repository, configs...); got != want || err != nil {
			t.Errorf("%s: got the login of %q, %v; want %q", repository, got, err, want)
		}
	}
}

func TestBadEntriesSpoilNoOthers(t *testing.T) {
	config := []byte(`{"credsStore": "x", "auths": {
		"bad.example": {"auth": "hunter2!"}, "good.example": {"auth": "bWU6cGFzcw=="}, "good.example/helped": {}}}`)
	if got, err := find(t, "good.example/helped/app", nil, config); got != "me" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for _, config := range [][]byte{config, []byte(`{"auths": hunter2`)} {
		if _, err := find(t, "bad.example/app", config); !errors.Is(err, dockerconfig.ErrMalformed) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	}
}
