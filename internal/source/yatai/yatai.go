// Package yatai reads yatai:// URIs.
package yatai

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/slipway-ml/slipway/internal/config"
)

func BentoURI(tag string) string                                          { return "yatai://bentos/" + tag }
func Register(ctx context.Context, cfg config.Config, log zerolog.Logger) {}
