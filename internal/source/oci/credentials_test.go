package oci

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/registry/registrytest"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

// mountSecret lays a Docker config out as the kubelet does.
func mountSecret(t *testing.T, config string) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	must(0, os.Mkdir(filepath.Join(dir, "..data"), 0o700))
	must(0, os.WriteFile(filepath.Join(dir, "..data", "config.json"), []byte(config), 0o600))
	must(0, os.Symlink("..data/config.json", filepath.Join(dir, "config.json")))
}

func TestAPodReadsThePullAddressAtTheDirectOne(t *testing.T) {
	r, nodes := registrytest.Start(t), registrytest.Start(t)
	r.Push(t, "a/m:v1", packOf(one("a")))
	mountSecret(t, dockerConfig(r.Config.Address, r.Config.Password))
	cfg := r.Config
	cfg.PullAddress = nodes.Config.Address + "/mirror"
	for name, value := range cfg.PodEnv() {
		t.Setenv(name, value)
	}
	t.Setenv(PlainHTTPVariable, cfg.Address)
	sourcetest.WantFiles(t, open(source.Environment()), "oci://"+cfg.PullAddress+"/a/m:v1", one("a"))
	if got := nodes.Requests(); len(got) > 0 {
		t.Errorf("the pull address was sent %v", got)
	}
}

func TestAMountedSecretRunsNoHelper(t *testing.T) {
	r := registrytest.Start(t)
	uri := "oci://" + r.Push(t, "a/m:v1", packOf(one("a")))
	helper := filepath.Join(t.TempDir(), "docker-credential-test")
	must(0, os.WriteFile(helper, []byte("#!/bin/sh\n: > \"$0.ran\"\n"), 0o700))
	t.Setenv("PATH", filepath.Dir(helper))
	mountSecret(t, `{"credsStore": "test"}`)
	_, err := open(source.Environment()).Resolve(t.Context(), uri)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied)
	if _, err := os.Stat(helper + ".ran"); err == nil {
		t.Error("the helper ran")
	}
}
