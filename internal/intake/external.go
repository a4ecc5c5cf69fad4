package intake

import (
	"encoding/json"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// holdsLogin lets off hf://name@revision and oci://name@digest, whose @ is no login.
var holdsLogin = regexp.MustCompile(`(?i)^((hf://.*@)?https?://[^/?#]*@|[a-z0-9+.-]+://[^/?#@]*:[^/?#@]*@)`)

// readExternal refuses all that it can tell to be wrong, since the first result for a key stands.
func readExternal(in Event) (*state.External, error) {
	if in.Name == events.ImageBuilt {
		var data events.Built
		if json.Unmarshal(in.Data, &data) != nil || data.Key == "" || data.Image == "" {
			return nil, fault.Permanent(fault.InvalidEvent, `the data of image-built must be {"key": "...", "image": "..."}, with the key from build.external`)
		}
		if _, err := name.ParseReference(data.Image); err != nil {
			return nil, fault.Permanent(fault.InvalidEvent, "the image is not a reference such as REGISTRY/NAME:TAG")
		}
		return &state.External{Ref: in.Ref, Stage: events.StageBuild, Key: data.Key, Image: data.Image}, nil
	}
	var data events.Seeded
	if json.Unmarshal(in.Data, &data) != nil || data.Key == "" || len(data.Models) == 0 {
		return nil, fault.Permanent(fault.InvalidEvent,
			`the data of models-seeded must be {"key": "...", "models": [{"name": "...", "uri": "..."}]}, with the key from the model's external`)
	}
	for _, m := range data.Models {
		if m.Name == "" || m.URI == "" || spec.IsLocalPath(m.URI) {
			return nil, fault.Permanent(fault.InvalidEvent, "each model of models-seeded needs a name and a uri, which cannot be a local path")
		}
		if holdsLogin.MatchString(m.URI) {
			return nil, fault.Permanent(fault.InvalidEvent, "the uri of model %q holds a password or a token, and would be stored; use the model's secret", m.Name)
		}
	}
	return &state.External{Ref: in.Ref, Stage: events.StageSeed, Key: data.Key, Models: data.Models}, nil
}
