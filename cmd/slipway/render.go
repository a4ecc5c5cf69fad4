package main

import (
	"context"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/kube"
	"github.com/slipway-ml/slipway/pkg/spec"
	"github.com/slipway-ml/slipway/services/deployer/kubernetes"
	"github.com/slipway-ml/slipway/services/planner"
)

// render joins the planner's review to the deployer's objects, for `slipway render`.
func render(ctx context.Context, cfg config.Config, doc spec.ModelService) ([]*kube.Object, []string, error) {
	rev, err := planner.Sketch(ctx, cfg, doc)
	if err != nil {
		return nil, nil, err
	}
	objects, err := kubernetes.Render(rev)
	return objects, rev.Notices, err
}
