package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/fault"
)

func TestAJobPushesAnImageAndTellsOfItsLayers(t *testing.T) {
	isolateFetch(t)
	// The second registry's login is only in the request's own Secret.
	own := artifactsRegistry(t) + "/team/models"
	write(t, "push/.dockerconfigjson", read(t, os.Getenv("DOCKER_CONFIG")+"/config.json"))
	artifacts := artifactsRegistry(t) + "/team-a/slipway_artifacts"
	write(t, "model/a.bin", "weights")
	pinned := "./model --listing " + artifacts + "@" + fetchJob(t, "./model --pin "+artifacts).Pinned
	push := pinned + " --push " + own + ` --push-plain-http --form {"dir":"/models","compression":"none","maxLayers":4}`
	wantFailure(t, fetchJob(t, push), fault.RegistryDenied)
	wantFailure(t, fetchJob(t, pinned+" --push "+own), fault.InvalidRequest, "--form")

	push += " --push-secret push"
	var told string
	var first api.JobLine
	for text := range strings.Lines(run(t, "", strings.Fields("fetch --job --plain-http "+push)...).out) {
		if first = (api.JobLine{}); json.Unmarshal([]byte(text), &first) == nil && first.Layer != nil {
			layer, _ := json.Marshal(first.Layer)
			told += " --layer " + string(layer)
		}
	}
	if first.Fetched == nil || !strings.HasPrefix(first.Fetched.Image, own+"@sha256:") || first.Fetched.FetchedBytes != 7 {
		t.Fatalf("pushed %+v, %+v", first.Fetched, first.Failure)
	}
	if again := fetchJob(t, push+told).Fetched; again == nil || again.Image != first.Fetched.Image || again.FetchedBytes != 0 {
		t.Errorf("told of %s, it pushed %+v", told, again)
	}
}
