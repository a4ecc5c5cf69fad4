package transfer

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"

	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/store/disk"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// partial is a file that is filled in place. Each of its ranges grows from its start, and has one writer at a time.
type partial struct {
	out *os.File
	// journal is nil for a file that is not resumed in the middle.
	journal          *os.File
	size, rangeBytes int64
	gauge            func(bytes int64)
	// grown has a value if bytes were written since it was last read.
	grown chan struct{}

	mu     sync.Mutex
	marks  []mark
	filled int64
}

func openPartial(path string, size, rangeBytes int64, withJournal bool, gauge func(int64)) (p *partial, err error) {
	p = &partial{
		size: size, rangeBytes: rangeBytes, gauge: gauge,
		grown: make(chan struct{}, 1), marks: make([]mark, (size+rangeBytes-1)/rangeBytes),
	}
	p.forget(0)
	_ = os.Chmod(path, 0o600) // A run that died late left it sealed.
	if p.out, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if withJournal && size > 0 {
		p.journal, err = os.OpenFile(path+store.JournalSuffix, os.O_WRONLY|os.O_CREATE, 0o600)
	}
	if err == nil && size > rangeBytes {
		err = disk.Reserve(p.out, size)
	}
	if err != nil {
		p.close()
		discardPartial(path)
		return nil, err
	}
	return p, nil
}

// seal ends the writing. The journal stays, since the file has yet to get its name.
func (p *partial) seal() error {
	defer p.close()
	// What an earlier run left may be longer.
	return errors.Join(p.out.Truncate(p.size), disk.Seal(p.out))
}

func (p *partial) close() {
	p.out.Close()
	p.journal.Close()
}

// limit is where range i ends.
func (p *partial) limit(i int) int64 { return min(int64(i+1)*p.rangeBytes, p.size) }

// resume takes over what the journal promises and the file still has.
func (p *partial) resume(ctx context.Context) error {
	if p.journal == nil {
		return nil
	}
	for i, m := range readJournal(p.out.Name()) {
		if i >= len(p.marks) || m.offset != p.marks[i].offset || m.length <= 0 || m.length > p.limit(i)-m.offset {
			continue
		}
		crc := crc32.New(castagnoli)
		if err := p.copyTo(crc, m.offset, m.end()); err == nil && crc.Sum32() == m.crc {
			p.set(i, m)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// assumeWhole takes over a file of one range that has its full size. Only a checksum can confirm that.
func (p *partial) assumeWhole() {
	if info, err := p.out.Stat(); err == nil && info.Size() == p.size && len(p.marks) == 1 {
		p.set(0, mark{length: p.size})
	}
}

func (p *partial) copyTo(w io.Writer, from, to int64) error {
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	for from < to {
		n, err := p.out.ReadAt(buf[:min(to-from, bufferSize)], from)
		if err == nil {
			_, err = w.Write(buf[:n])
		}
		if err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

func (p *partial) mark(i int) mark {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.marks[i]
}

func (p *partial) set(i int, m mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.filled += m.length - p.marks[i].length
	p.marks[i] = m
	p.gauge(p.filled)
}

// forget empties the ranges from first on. The journal follows as they are written again.
func (p *partial) forget(first int) {
	for i := first; i < len(p.marks); i++ {
		p.set(i, mark{offset: int64(i) * p.rangeBytes})
	}
}

// gap returns the first byte that is missing at or after offset, or the file's size.
func (p *partial) gap(offset int64) int64 {
	for i := int(offset / p.rangeBytes); i < len(p.marks); i++ {
		if end := p.mark(i).end(); end < p.limit(i) {
			return end
		}
	}
	return p.size
}

// extend writes data at offset, which is where a range ends so far. It may go on into empty ranges after it.
func (p *partial) extend(offset int64, data []byte) error {
	if _, err := p.out.WriteAt(data, offset); err != nil {
		return err
	}
	for len(data) > 0 {
		i := int(offset / p.rangeBytes)
		m, n := p.mark(i), min(int64(len(data)), p.limit(i)-offset)
		m.length, m.crc = m.length+n, crc32.Update(m.crc, castagnoli, data[:n])
		if m.end() == p.limit(i) {
			disk.StartWriting(p.out, m.offset, m.length)
		}
		if p.journal != nil {
			if _, err := p.journal.WriteAt(m.encode(), int64(i)*markBytes); err != nil {
				return err
			}
		}
		p.set(i, m)
		offset, data = offset+n, data[n:]
	}
	select {
	case p.grown <- struct{}{}:
	default:
	}
	return nil
}
