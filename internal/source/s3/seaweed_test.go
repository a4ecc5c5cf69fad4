//go:build e2e

package s3_test

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func TestSeaweedFS(t *testing.T) {
	server := s3test.SeaweedFS(t, "127.0.0.1")
	src := open(t, server.Vars())
	origin := sourcetest.Origin{Source: src, Put: server.Put, Remove: server.Remove, Dir: s3test.URI, Markers: true}
	sourcetest.Run(t, origin)
	sourcetest.RunDirectories(t, origin)

	const part = 9 << 20 // Larger than the chunks that SeaweedFS stores.
	data, equal := sourcetest.Bytes(1, 2*part+100), []int{part, part, 100}
	for name, u := range map[string]s3test.Upload{
		"whole":        {},
		"whole-sha256": {Checksum: "sha256"},
		"whole-crc64":  {Checksum: "crc64nvme"},
		"parts":        {Parts: equal},
		"parts-sha256": {Parts: equal, Checksum: "sha256"},
		"parts-crc32":  {Parts: equal, Checksum: "crc32"},
		"parts-crc64":  {Parts: equal, Checksum: "crc64nvme"},
		"uneven":       {Parts: []int{5 << 20, len(data) - 5<<20}},
	} {
		uri := server.Upload(name, data, u)
		t.Run(name, func(t *testing.T) {
			f := sourcetest.WantFiles(t, src, uri, map[string][]byte{name: data}).Files[0]
			if (f.Checksum == "") != (name == "uneven") {
				t.Errorf("pinned %+v", f)
			}
		})
	}

	_, err := open(t, server.Vars(), vars{"AWS_SECRET_ACCESS_KEY": "wrong"}).Resolve(t.Context(), s3test.URI("whole"))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceDenied, "SignatureDoesNotMatch")

	server.KeepVersions()
	t.Run("versioned", func(t *testing.T) {
		if f := sourcetest.Pin(t, src, server.Put("kept", data[:10])); !f.Retained {
			t.Errorf("pinned %+v", f)
		}
		sourcetest.Run(t, origin)
	})
}
