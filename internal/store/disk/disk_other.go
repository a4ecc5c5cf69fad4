//go:build !linux

package disk

import (
	"errors"
	"os"
)

// Reserve does nothing on this system.
func Reserve(*os.File, int64) error { return nil }

// StartWriting does nothing on this system.
func StartWriting(*os.File, int64, int64) {}

// Uncache does nothing on this system.
func Uncache(*os.File, int64) {}

func syncFileSystem(string) error { return errors.ErrUnsupported }
