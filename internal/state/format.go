package state

import (
	"encoding/json"
	"fmt"

	"github.com/slipway-ml/slipway/internal/fault"
)

// format is the version of the stored records. Raise it, and migrate older
// records in decode, for any change that an older release would misread or
// drop when it rewrites a record.
const format = 1

type stored[T any] struct {
	Format int `json:"format"`
	Record T   `json:"record"`
}

func encode[T any](record *T) []byte {
	data, err := json.Marshal(stored[*T]{Format: format, Record: record})
	if err != nil {
		panic(abort{fmt.Errorf("encode a %T: %w", record, err)})
	}
	return data
}

func decode[T any](key string, data []byte) *T {
	if data == nil {
		return nil
	}
	var s stored[T]
	err := json.Unmarshal(data, &s)
	// Transient, so that an upgraded process beside this one gets the work.
	if s.Format > format {
		panic(abort{fault.Transient(fault.InternalError,
			"the record %s has format %d, and this release reads up to %d; upgrade Slipway", key, s.Format, format)})
	}
	if err != nil || s.Format < 1 {
		panic(abort{fault.Transient(fault.InternalError, "the record %s is damaged; restore it from a backup of etcd", key)})
	}
	return &s.Record
}

func get[T any](tx *Tx, key string) *T { return decode[T](key, tx.value(key)) }

func put[T any](tx *Tx, key string, record *T) { tx.writes[key] = write{value: encode(record)} }

func list[T any](tx *Tx, prefix string) []*T {
	var records []*T
	for _, key := range tx.keys(prefix) {
		records = append(records, decode[T](key, tx.cache[key].value))
	}
	return records
}
