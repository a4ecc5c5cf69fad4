package compat

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/state"
	"github.com/slipway-ml/slipway/internal/testkit"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/test/rig"
)

// recordTypes has what the keys under each prefix may hold.
var recordTypes = map[string][]reflect.Type{
	"services/":              {reflect.TypeFor[state.Service]()},
	"revisions/":             {reflect.TypeFor[revision.Revision]()},
	"logs/":                  {reflect.TypeFor[state.Log]()},
	"ledgers/":               {reflect.TypeFor[state.Ledger]()},
	"seats/":                 {reflect.TypeFor[state.Seat]()},
	"applicants/":            {reflect.TypeFor[state.Applicant]()},
	"checkpoints/":           {reflect.TypeFor[state.Checkpoint]()},
	"hosts/":                 {reflect.TypeFor[[]events.Ref]()},
	"requests/":              {reflect.TypeFor[state.Request]()},
	"vouchers/":              {reflect.TypeFor[state.Voucher]()},
	"tasks/":                 {reflect.TypeFor[state.Task]()},
	"receipts/":              {reflect.TypeFor[state.Receipt]()},
	"images/":                {reflect.TypeFor[revision.Image]()},
	"external/":              {reflect.TypeFor[state.External]()},
	"idle/":                  {reflect.TypeFor[state.Idle]()},
	"layers/":                {reflect.TypeFor[api.Layer](), reflect.TypeFor[api.Fetched]()},
	"webhooks/subscriptions": {reflect.TypeFor[state.Subscriptions]()},
	"webhooks/queues/":       {reflect.TypeFor[state.Delivery]()},
}

func recordType(key string) []reflect.Type {
	for prefix, types := range recordTypes {
		if strings.HasPrefix(key, prefix) {
			return types
		}
	}
	return nil
}

// keepsEveryField wants a record that is read and written again to have lost nothing.
func keepsEveryField(t *testing.T, f fixture) {
	for _, kv := range slices.Concat(read[keyValue](f, recordsFile, asRecorded), read[keyValue](f, passingFile, asRecorded)) {
		// Their types are private, and they are only ever emptied, which goesOnWorking sees.
		if strings.HasPrefix(kv.Key, "outbox/") || strings.HasPrefix(kv.Key, "webhooks/journal/") {
			continue
		}
		stored := rig.Decode[struct {
			Format int
			Record json.RawMessage
		}](t, []byte(kv.Value))
		err := fmt.Errorf("recordTypes has no type for it, or its format %d is past %d", stored.Format, state.Format)
		for _, typ := range recordType(kv.Key) {
			if err == nil || stored.Format > state.Format {
				break
			}
			record := reflect.New(typ).Interface()
			if err = json.Unmarshal(stored.Record, record); err == nil {
				err = lost(facts(stored.Record, true), facts(record, true))
			}
		}
		if err != nil {
			t.Errorf("%s: %v", kv.Key, err)
		}
	}
}

func restoresTheBackup(t *testing.T, f fixture) {
	etcd, nats := testkit.Etcd(t), testkit.NATS(t)
	settings := fmt.Sprintf("{etcd: {endpoints: [%q], leaseTTL: 2s}, nats: {url: %q}}", etcd.Endpoints[0], nats.URL)
	rig.CLI{T: t}.Exits(0, "restore", f.path(backupFile), "--config", rig.WriteFile(t, t.TempDir()+"/settings.yaml", settings))
	restored := map[string]json.RawMessage{}
	for _, kv := range must(connectEtcd(t, etcd.Endpoints).Get(t.Context(), etcdPrefix, clientv3.WithPrefix())).Kvs {
		restored[strings.TrimPrefix(string(kv.Key), etcdPrefix)] = kv.Value
	}
	// A restore moves the times of unfinished work, and a backup leaves out idle marks.
	timeless := func(value json.RawMessage) []string {
		return slices.DeleteFunc(facts(value, true), timestamp.MatchString)
	}
	for _, kv := range read[keyValue](f, recordsFile, asRecorded) {
		if err := lost(timeless(kv.Value), timeless(restored[kv.Key])); err != nil && !strings.HasPrefix(kv.Key, "idle/") {
			t.Errorf("%s: %v", kv.Key, err)
		}
	}
}
