package cli

import (
	"strings"
	"testing"

	"github.com/slipway-ml/slipway/internal/source/s3/s3test"
)

func TestInitializerNeedsNoCommand(t *testing.T) {
	isolateFetch(t)
	bucket := s3test.New(t, s3test.Options{})
	bucket.Put("m/a.bin", []byte("weights"))
	setenv(t, bucket.Vars())
	write(t, "pvc/adapter/b.bin", "adapter")
	for dir, line := range map[string]string{
		"one":   "s3://models/m one pvc/adapter one/sql",
		"two":   "./pvc/adapter two/sql s3://models/m two",
		"three": "initialize s3://models/m three pvc/adapter three/sql",
	} {
		r := run(t, "", strings.Fields(line)...).expect(t, exitDone, "fetching s3://models/m to "+dir+"\n", "verified=checksum")
		if read(t, dir+"/a.bin") != "weights" || read(t, dir+"/sql/b.bin") != "adapter" || r.out != "" {
			t.Errorf("%s: %+v", line, r)
		}
	}
	run(t, "", "s3://models/absent", "out").expect(t, exitFailed, "SourceNotFound", "s3://models/absent")
	run(t, "", "hdfs://m", "out").expect(t, exitFailed, "HDFS")
}

func TestInitializerLeavesMistakesTheirErrors(t *testing.T) {
	isolateFetch(t)
	for line, want := range map[string]string{
		"fecth s3://models/m": "unknown command", "aply ./service.yaml": "unknown command", "./service.yaml": "unknown command",
		"s3://models/m": "pairs", "initialize": "pairs", "initialize a b c": "pairs",
	} {
		run(t, "", strings.Fields(line)...).expect(t, exitBadInput, want)
	}
}
