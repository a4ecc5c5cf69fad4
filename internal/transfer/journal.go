package transfer

import (
	"encoding/binary"
	"os"

	"github.com/slipway-ml/slipway/internal/store"
)

// mark says how much of one range has been written. A journal has one for each
// range, in order. It is never synced, so after a power cut it may promise
// bytes that were lost: they count only if they still match the CRC.
type mark struct {
	offset, length int64
	crc            uint32
}

const markBytes = 8 + 8 + 4

func (m mark) end() int64 { return m.offset + m.length }

func (m mark) encode() []byte {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, markBytes), uint64(m.offset))
	data = binary.BigEndian.AppendUint64(data, uint64(m.length))
	return binary.BigEndian.AppendUint32(data, m.crc)
}

// readJournal returns nothing if the partial file at path has no journal.
func readJournal(path string) []mark {
	data, _ := os.ReadFile(path + store.JournalSuffix)
	var marks []mark
	for ; len(data) >= markBytes; data = data[markBytes:] {
		marks = append(marks, mark{
			offset: int64(binary.BigEndian.Uint64(data)),
			length: int64(binary.BigEndian.Uint64(data[8:])),
			crc:    binary.BigEndian.Uint32(data[16:]),
		})
	}
	return marks
}

// journaled returns how many bytes the partial file at path is said to have.
func journaled(path string) (bytes int64) {
	for _, m := range readJournal(path) {
		bytes += m.length
	}
	return bytes
}

func discardPartial(path string) {
	os.Remove(path + store.JournalSuffix)
	os.Remove(path)
}
