package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway-ml/slipway/internal/multimodel"
)

// v2Adapter is the repository extension of the Open Inference Protocol: Triton, MLServer and KServe's servers.
var v2Adapter = adapter{
	Traits:    Traits{PredictPath: inferPath},
	setup:     v2Setup,
	isControl: isRepositoryCall,
	connect:   func(at Endpoint) Client { return v2{at} },
}

func inferPath(name string) string { return "/v2/models/" + name + "/infer" }

func v2Setup(h host) Setup {
	// An image does not say that it is MLServer's, and other servers ignore these.
	setup := Setup{Env: map[string]string{"MLSERVER_MODELS_DIR": h.repository, "MLSERVER_LOAD_MODELS_AT_STARTUP": "false"}}
	if h.line.runs("tritonserver") && h.line.extensible() {
		// With strict readiness, one model that fails would take the replica out of service.
		setup.Args = h.line.lacking("--model-control-mode=explicit", "--strict-readiness=false")
		if !h.line.gives("--model-store") {
			setup.Args = append(setup.Args, h.line.lacking("--model-repository="+h.repository)...)
		}
	}
	return setup
}

func isRepositoryCall(_, path string) bool {
	return strings.Contains(path, "/v2/repository/models/") ||
		strings.HasSuffix(path, "service/repositorymodelload/") || strings.HasSuffix(path, "service/repositorymodelunload/")
}

type v2 struct{ Endpoint }

func (c v2) ask(ctx context.Context, name, verb string) error {
	_, err := c.call(ctx, http.MethodPost, c.Server+"/v2/repository/models/"+name+"/"+verb, object{})
	return err
}

func (c v2) Load(ctx context.Context, e multimodel.Entry) error {
	if err := c.ask(ctx, e.ServedName, "load"); err != nil {
		return err
	}
	return until(ctx, "the server took the load, and the model has not become ready", func() (bool, error) {
		if ready, err := c.Has(ctx, e.ServedName); ready || err != nil {
			return ready, err
		}
		return false, c.givenUp(ctx, e.ServedName)
	})
}

// givenUp returns the index's reason, if it has one and no version of the model is on its way.
func (c v2) givenUp(ctx context.Context, name string) (err error) {
	index, _ := c.index(ctx, object{}) // Without one, only time tells.
	for _, m := range index {
		switch {
		case m.Name != name:
		case m.State != "UNAVAILABLE":
			return nil
		case m.Reason != "":
			err = refusal(http.StatusOK, []byte("the model is UNAVAILABLE: "+m.Reason))
		}
	}
	return err
}

func (c v2) Unload(ctx context.Context, name string) error {
	return confirmUnload(ctx, c, name, c.ask(ctx, name, "unload"))
}

func (c v2) Has(ctx context.Context, name string) (bool, error) {
	body, err := c.call(ctx, http.MethodGet, c.Server+"/v2/models/"+name+"/ready", nil)
	if slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusServiceUnavailable}, refused(err).Status) {
		return false, nil
	}
	answer := struct{ Ready bool }{true}
	_ = json.Unmarshal(body, &answer) // Most servers send no body.
	return err == nil && answer.Ready, err
}

type indexed struct{ Name, State, Reason string }

func (c v2) index(ctx context.Context, filter object) (index []indexed, err error) {
	body, err := c.call(ctx, http.MethodPost, c.Server+"/v2/repository/index", filter)
	absent := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}
	if slices.Contains(absent, refused(err).Status) || err == nil && json.Unmarshal(body, &index) != nil {
		return nil, ErrNoList
	}
	return index, err
}

func (c v2) List(ctx context.Context) (map[string]bool, error) {
	index, err := c.index(ctx, object{"ready": true})
	if refused(err).Status != 0 {
		// An index reads the files, so one model's may break it for all.
		if _, live := c.call(ctx, http.MethodGet, c.Server+"/v2/health/live", nil); live == nil {
			err = errors.Join(ErrNoList, err)
		}
	}
	names := make(map[string]bool, len(index))
	for _, m := range index {
		if m.State == "READY" {
			names[m.Name] = true
		}
	}
	return names, err
}
