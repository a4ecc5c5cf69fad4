package recipe

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

func TestOnlyABentoRefusesBentoPath(t *testing.T) {
	pins := revision.Pins{Build: revision.Build{Args: map[string]string{"BENTO_PATH": "/srv"}}}
	tree := snapshot.Tree{}.With("Dockerfile", []byte("FROM a"))
	if _, err := Read(t.Context(), spec.Build{Bento: "iris:latest"}, pins, tree); err == nil || !strings.Contains(err.Error(), "BENTO_PATH") {
		t.Errorf("a Bento: %v", err)
	}
	if _, err := Read(t.Context(), spec.Build{Dockerfile: "Dockerfile"}, pins, tree); err != nil {
		t.Errorf("a Dockerfile: %v", err)
	}
}
