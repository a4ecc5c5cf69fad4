package snapshot

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
	"github.com/slipway-ml/slipway/internal/upload"
)

// Unpack reads an archive on this disk as a context. The caller closes the bundle.
func Unpack(ctx context.Context, file string, rules upload.Rules, limits config.Limits) (*upload.Bundle, error) {
	return inScratch(func(scratch *upload.Scratch) (*upload.Bundle, error) {
		dir, err := extract(ctx, file, file, scratch, limits)
		if err != nil {
			return nil, err
		}
		return rules.ScanScratch(scratch, dir, file, limits)
	})
}

func extract(ctx context.Context, file, name string, scratch *upload.Scratch, limits config.Limits) (string, error) {
	dir, err := archive.Extract(ctx, file, scratch.Path, limits)
	if err != nil {
		return "", fmt.Errorf("unpacking the build context %s: %w", name, err)
	}
	return dir, nil
}

// inScratch removes the directory unless a bundle has taken it over.
func inScratch(fill func(*upload.Scratch) (*upload.Bundle, error)) (*upload.Bundle, error) {
	scratch, err := upload.NewScratch()
	if err != nil {
		return nil, err
	}
	bundle, err := fill(scratch)
	if err != nil {
		scratch.Close()
	}
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		err = fault.Transient(fault.NoSpace, "%w; free some space, or set TMPDIR to a larger directory", err)
	case errors.Is(err, syscall.ENAMETOOLONG):
		err = fault.Permanent(fault.InvalidSource, "the build context has a name or a link that is too long for this file system; shorten it")
	}
	return bundle, err
}
