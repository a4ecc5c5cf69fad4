package weights

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/slipway-ml/slipway/internal/source"
)

const (
	largeBytes = 8 << 20
	// Small files share at most smallLayers, and a layer of them is not cut once it is down to smallLayerBytes.
	smallLayers     = 6
	smallLayerBytes = 2 << 20
)

// cut shares files out among at most limit layers. Their paths and sizes alone decide it.
// Large files come first, since a node keeps a layer only while those below it stay the same.
func cut(files []source.File, limit int) [][]source.File {
	var large, small []source.File
	for _, f := range files {
		if f.Size >= largeBytes && limit > 1 {
			large = append(large, f)
		} else {
			small = append(small, f)
		}
	}
	shared := divide(small, min(max(limit-len(large), limit/8, 1), smallLayers), smallLayerBytes)
	return append(divide(large, limit-len(shared), 0), shared...)
}

// group is files whose paths' hashes have a prefix in common, in the order of those hashes.
type group struct {
	files  []source.File
	hashes []uint64
	bytes  int64
}

func newGroup(files []source.File, hashes []uint64) group {
	return group{files, hashes, source.Listing{Files: files}.Bytes()}
}

// divide halves the heaviest group until there are limit, or none is over enough. It cuts by
// the hash of the path, so a file that comes, goes or grows moves hardly any other.
func divide(files []source.File, limit int, enough int64) [][]source.File {
	if len(files) == 0 {
		return nil
	}
	hashOf := make(map[string]uint64, len(files))
	for _, f := range files {
		sum := sha256.Sum256([]byte(f.Path))
		hashOf[f.Path] = binary.BigEndian.Uint64(sum[:])
	}
	slices.SortFunc(files, func(a, b source.File) int { return cmp.Compare(hashOf[a.Path], hashOf[b.Path]) })
	hashes := make([]uint64, len(files))
	for i, f := range files {
		hashes[i] = hashOf[f.Path]
	}

	groups := []group{newGroup(files, hashes)}
	for len(groups) < limit {
		heaviest := -1
		for i, g := range groups {
			if g.bytes > enough && g.hashes[0] != g.hashes[len(g.hashes)-1] && (heaviest < 0 || g.bytes > groups[heaviest].bytes) {
				heaviest = i
			}
		}
		if heaviest < 0 {
			break
		}
		groups = slices.Replace(groups, heaviest, heaviest+1, groups[heaviest].halves()...)
	}
	layers := make([][]source.File, len(groups))
	for i, g := range groups {
		layers[i] = source.Listing{Files: g.files}.Sorted().Files
	}
	slices.SortFunc(layers, func(a, b []source.File) int { return cmp.Compare(a[0].Path, b[0].Path) })
	return layers
}

// halves cuts at the first bit in which the hashes differ.
func (g group) halves() []group {
	bit := uint64(1) << (bits.Len64(g.hashes[0]^g.hashes[len(g.hashes)-1]) - 1)
	at := slices.IndexFunc(g.hashes, func(h uint64) bool { return h&bit != 0 })
	return []group{newGroup(g.files[:at], g.hashes[:at]), newGroup(g.files[at:], g.hashes[at:])}
}
