package transfer

import (
	"fmt"
	"sync"
	"syscall"
)

// blocks are a stream's buffers. They lie outside the heap, where the
// collector would let as much garbage gather again as they take.
type blocks struct {
	mu        sync.Mutex
	all, free [][]byte
}

// take returns an empty block with room for bufferSize bytes.
func (b *blocks) take() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if last := len(b.free) - 1; last >= 0 {
		block := b.free[last]
		b.free = b.free[:last]
		return block[:0], nil
	}
	block, err := syscall.Mmap(-1, 0, bufferSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, fmt.Errorf("no memory for a buffer: %w", err)
	}
	b.all = append(b.all, block)
	return block[:0], nil
}

// give takes a block back. It ignores nil.
func (b *blocks) give(block []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if block != nil {
		b.free = append(b.free, block)
	}
}

func (b *blocks) close() {
	for _, block := range b.all {
		_ = syscall.Munmap(block) // It fails only for what was never mapped.
	}
	b.all, b.free = nil, nil
}
