package transfer

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

// SpaceError is in every NoSpace fault, for errors.As to find by value or by pointer.
type SpaceError struct {
	// Short is how many more bytes must be free. If the disk filled up on the way, it is the listing's size, as a guess.
	Short int64
}

func (e SpaceError) Error() string {
	return fmt.Sprintf("%s (%d bytes) short", humanize.IBytes(uint64(e.Short)), e.Short)
}

// As serves a target of type **SpaceError.
func (e SpaceError) As(target any) bool {
	pointer, ok := target.(**SpaceError)
	if ok {
		*pointer = &e
	}
	return ok
}

func (j *job) needSpace(dir string, bytes int64) error {
	if free := disk.Free(dir); bytes > free {
		return fault.Permanent(fault.NoSpace, "%s needs %s more in %s, which has %s free and so is %w; make room and try again",
			j.req.name(), humanize.IBytes(uint64(bytes)), dir, humanize.IBytes(uint64(free)), SpaceError{bytes - free})
	}
	return nil
}

// classifyFull names a disk that filled up after needSpace had passed, as it may under an archive.
func (j *job) classifyFull(dir string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fault.Permanent(fault.NoSpace, "%s is full, and may be %w; make room and try again", dir, SpaceError{max(j.report.total, 1)})
	}
	return err
}
