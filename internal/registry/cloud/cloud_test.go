package cloud

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

func TestOnlyACloudsOwnHostsChooseIt(t *testing.T) {
	for host, want := range map[string]string{
		"123456789012.dkr.ecr.eu-west-1.amazonaws.com":          "ecr",
		"123456789012.dkr.ecr-fips.us-gov-west-1.amazonaws.com": "ecr",
		"123456789012.dkr.ecr.cn-north-1.amazonaws.com.cn":      "ecr",
		"123456789012.dkr-ecr.eu-west-1.on.aws":                 "ecr",
		"gcr.io":                                                "google",
		"eu.gcr.io":                                             "google",
		"europe-west4-docker.pkg.dev":                           "google",
		"acme.azurecr.io":                                       "acr",
		"acme.azurecr.cn":                                       "acr",

		"123456789012.dkr.ecr.eu-west-1.amazonaws.com.example": "",
		"123456789012.dkr.ecr.s3.amazonaws.com":                "",
		"public.ecr.aws":                                       "",
		"notgcr.io":                                            "",
		"gcr.io.example":                                       "",
		"acme.azurecr.io.example":                              "",
		"ghcr.io":                                              "",
	} {
		var got string
		if id, _ := For("", Access{Host: host}); id != nil {
			got = id.provider.name
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", host, got, want)
		}
	}
}

func TestECRsHostNamesTheAccountAndRegion(t *testing.T) {
	api, account, err := openECR(Access{
		Host: "123456789012.dkr.ecr.eu-west-1.amazonaws.com", Transport: &http.Transport{},
		Credentials: source.Credentials{Vars: map[string]string{
			"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_REGION": "us-east-2", "AWS_ENDPOINT_URL_ECR": "http://127.0.0.1:1",
		}},
	})
	if err != nil || *account != "123456789012" || api.Options().Region != "eu-west-1" {
		t.Errorf("got %v, %v", account, err)
	}
}

func TestALoginIsRenewedEarlyAndRidesOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var next string
		id := &Identity{turn: make(chan struct{}, 1), provider: provider{login: func(context.Context, Access) (grant, error) {
			if next == "" {
				return grant{}, fault.Transient(fault.SourceUnavailable, "down")
			}
			return grant{"user", next, time.Now().Add(time.Hour)}, nil
		}}}
		for i, step := range []struct {
			after         time.Duration
			offered, want string
		}{
			{0, "first", "first"},
			{44 * time.Minute, "second", "first"},
			{2 * time.Minute, "second", "second"},
			{50 * time.Minute, "", "second"},
			{10 * time.Minute, "", ""},
			{0, "third", "third"},
		} {
			time.Sleep(step.after) // The bubble's clock, so no time passes.
			next = step.offered
			if login, err := id.Login(t.Context()); login.Password != step.want || (err != nil) != (step.want == "") {
				t.Errorf("step %d: got %q, %v; want %q", i, login.Password, err, step.want)
			}
		}
	})
}
