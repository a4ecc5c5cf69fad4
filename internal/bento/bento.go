// Package bento reads a Bento.
package bento

import (
	"context"
	"errors"

	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/pkg/spec"
)

const (
	Dockerfile = "env/docker/Dockerfile"
	Home       = "/home/bentoml/bento"
)

type Bento struct {
	Pins         revision.Bento
	Code         snapshot.Tree
	Inside       []snapshot.Tree
	BuildSecrets []string
}

func Read(ctx context.Context, tree snapshot.Tree, tag string) (Bento, error) {
	return Bento{}, errors.ErrUnsupported
}
func OnHost(ctx context.Context, code snapshot.Tree) (p spec.Python, command, env []string, err error) {
	return p, nil, nil, errors.ErrUnsupported
}
