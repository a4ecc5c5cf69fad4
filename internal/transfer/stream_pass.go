package transfer

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
)

// pass is one reading of some files, from the start of the first.
type pass struct {
	*Stream
	ctx    context.Context
	cancel context.CancelFunc
	files  []source.File
	// pieces has those that were asked for, in order. Each holds its share of the window until it is consumed.
	pieces  chan *piece
	current *piece
	readers sync.WaitGroup

	sums  []string
	done  int64
	gauge func(bytes int64)
}

func (s *Stream) begin(ctx context.Context, files []source.File, gauge func(int64)) *pass {
	p := &pass{Stream: s, files: files, gauge: gauge, pieces: make(chan *piece, cap(s.connections))}
	p.ctx, p.cancel = context.WithCancel(ctx)
	p.readers.Go(p.readAhead)
	return p
}

func (p *pass) end() {
	p.cancel()
	if p.current != nil {
		p.current.drop()
	}
	for c := range p.pieces {
		c.drop()
	}
	p.readers.Wait()
}

func (p *pass) readAhead() {
	defer close(p.pieces)
	for _, f := range p.files {
		for from := int64(0); from < f.Size; {
			to := min(from+p.rangeBytes, f.Size)
			// With no version or checksum, two answers could be halves of different files.
			if !p.req.identified(f) {
				to = f.Size
			}
			// The first answer shows whether the origin serves ranges at all.
			var reach chan int64
			if from == 0 && to < f.Size {
				reach = make(chan int64, 1)
			}
			if !p.ask(&piece{pass: p, file: f, at: from, to: to, reach: reach}) {
				return
			}
			if from = to; reach != nil {
				select {
				case from = <-reach:
				case <-p.ctx.Done():
					return
				}
			}
		}
	}
}

// ask starts to read a piece once the window has room.
func (p *pass) ask(c *piece) bool {
	// The least weight bounds the connections.
	c.weight = max(min(c.to-c.at, p.rangeBytes), windowBytes/int64(cap(p.connections)))
	if p.window.Acquire(p.ctx, c.weight) != nil {
		return false
	}
	c.blocks = make(chan []byte, (c.weight+bufferSize-1)/bufferSize)
	p.readers.Go(func() {
		defer close(c.blocks)
		c.err = c.fill()
	})
	p.pieces <- c
	return true
}

func (p *pass) next(w io.Writer) error {
	f := p.files[len(p.sums)]
	sums := newSums(p.req.checksums(f), f.Size)
	for end := p.done + f.Size; p.done < end; {
		if p.current = <-p.pieces; p.current == nil {
			return context.Cause(p.ctx)
		}
		if err := p.consume(p.current, sums, w); err != nil {
			return err
		}
		p.current.drop()
		p.current = nil
	}
	if got, want := sums.mismatch(); want != "" {
		return spoiled{fault.Permanent(fault.ChecksumMismatch, "%s has %s, but %s is expected", p.req.nameOf(f), got, want)}
	}
	p.sums = append(p.sums, sums.sha256())
	return nil
}

func (p *pass) consume(c *piece, sums sums, w io.Writer) error {
	for block := range c.blocks {
		// The writer hashes too, and the two can have a core each.
		var hashing sync.WaitGroup
		hashing.Go(func() { _, _ = sums.Write(block) })
		_, err := w.Write(block)
		hashing.Wait()
		p.memory.give(block)
		if err != nil {
			return err
		}
		p.done += int64(len(block))
		p.gauge(p.done)
	}
	return c.err
}

// piece is a span of a file on its way through memory.
type piece struct {
	pass   *pass
	file   source.File
	at, to int64
	weight int64
	// reach, until it is nil, waits to be told where the piece ends: with the file, if the origin ignores ranges.
	reach chan<- int64

	// blocks is closed once the piece is read, or err is set.
	blocks  chan []byte
	err     error
	filling []byte
	retries retrier
}

// drop gives back all that the piece holds, once its reader has ended.
func (c *piece) drop() {
	for block := range c.blocks {
		c.pass.memory.give(block)
	}
	c.pass.memory.give(c.filling)
	c.pass.window.Release(c.weight)
}

// fill reads the piece, going on from where it broke.
func (c *piece) fill() error {
	p := c.pass
	c.retries = retrier{report: p.report, pace: p.pace}
	for c.at < c.to {
		if err := p.pace.await(p.ctx); err != nil {
			return err
		}
		err := read(p.ctx, p.src, p.req, span{c.file, c.at, c.to - c.at, c.answered}, p.idle, c)
		if err == nil || errors.Is(err, errUnranged) {
			continue
		}
		if err := c.retries.wait(p.ctx, err); err != nil {
			return err
		}
		if c.at > 0 && !p.req.identified(c.file) {
			return spoiled{err}
		}
	}
	return c.handOn()
}

func (c *piece) answered(unranged bool) (err error) {
	if c.reach == nil {
		return nil
	}
	if unranged {
		c.pass.report.logf("the origin of %s ignores ranges; reading it in one stream", c.file.Path)
		c.to, err = c.file.Size, errUnranged
	}
	c.reach <- c.to
	c.reach = nil
	return err
}

func (c *piece) Write(data []byte) (_ int, err error) {
	if len(data) > 0 {
		c.at += int64(len(data))
		c.pass.report.fetched.Add(int64(len(data)))
		c.retries.advanced()
	}
	for rest := data; len(rest) > 0; {
		if c.filling == nil {
			if c.filling, err = c.pass.memory.take(); err != nil {
				return 0, err
			}
		}
		n := min(len(rest), bufferSize-len(c.filling))
		c.filling, rest = append(c.filling, rest[:n]...), rest[n:]
		if len(c.filling) == bufferSize {
			if err := c.handOn(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (c *piece) handOn() error {
	if c.filling == nil {
		return nil
	}
	select {
	case c.blocks <- c.filling:
		c.filling = nil
		return nil
	case <-c.pass.ctx.Done():
		return context.Cause(c.pass.ctx)
	}
}
