package archive_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/transfer/archive"
)

// layersOf takes what tarOf does, with a bar between layers, and compresses each in another way.
func layersOf(text string) (layers [][]byte) {
	for i, entries := range strings.Split(text, "|") {
		data := tarOf(entries)
		switch i % 3 {
		case 0:
			data = gzipped(data)
		case 1:
			data = compress(data, func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) })
		}
		layers = append(layers, data)
	}
	return layers
}

// assemble takes plain files that hold their own paths.
func assemble(t *testing.T, how source.Layers, layers [][]byte, plain ...string) (string, error) {
	dir, listing := t.TempDir(), source.Listing{Layers: &how}
	var fetched []archive.File
	add := func(name string, data []byte, layer bool) {
		f := archive.File{At: filepath.Join(dir, fmt.Sprint(len(fetched)))}
		f.Path, f.Size, f.Checksum = name, int64(len(data)), fmt.Sprintf("sha256:%x", sha256.Sum256(data))
		must(0, os.WriteFile(f.At, data, 0o600))
		fetched = append(fetched, f)
		f.Layer = layer
		listing.Files = append(listing.Files, f.File)
	}
	for i, data := range layers {
		add(fmt.Sprint(".layers/", i), data, true)
	}
	for _, name := range plain {
		add(name, []byte(name), false)
	}
	slices.Reverse(fetched)
	files, err := archive.Assemble(t.Context(), listing, fetched, dir+"/out", config.Limits{ModelFiles: 8, UnpackRatio: 2, UnpackBytes: 10_000})
	var got []string
	for _, f := range files {
		content := must(os.ReadFile(f.At))
		if f.Checksum != fmt.Sprintf("sha256:%x", sha256.Sum256(content)) || f.Size != int64(len(content)) || f.Layer {
			t.Errorf("%+v does not describe %q", f, content)
		}
		got = append(got, f.Path+"="+string(content))
	}
	return strings.Join(got, " "), err
}

func TestAssembleImage(t *testing.T) {
	for name, c := range map[string]struct{ layers, want string }{
		"ignores the base":          {"dev/null! bin/sh>/bin/busybox x+y ../up=1 a= b= c= d= e= f= g= h= i= models-old/a=1 | ./models/a=1 /models/b=2", "a=1 b=2"},
		"later layers win":          {"models/a=1 models/b=1 | models/ models/a=2 | models/a=3", "a=3 b=1"},
		"whiteouts":                 {"models/a=1 models/d/x=1 models/k=1 | models/.wh.a= models/.wh.d= models/.wh.none=", "k=1"},
		"a whiteout spares its own": {"models/d/old=1 | models/d/new=2 models/.wh.d=", "d/new=2"},
		"opaque directory":          {"models/d/old=1 models/d/e/old=1 models/k=1 | models/d/e/new=2 models/d/.wh..wh..opq=", "d/e/new=2 k=1"},
		"the root is replaced":      {"models/a=1 | .wh.models= | models/b=2", "b=2"},
		"the top is opaque":         {"models/a=1 | models/b=2 .wh..wh..opq=", "b=2"},
		"kinds change":              {"models/d/x=1 models/f=1 | models/d=2 models/f/y=2", "d=2 f/y=2"},
		"links become files":        {"models/d/a=1 models/h+models/d/a | models/abs>/models/d/a models/l>d models/up>../models/h", "abs=1 d/a=1 h=1 l/a=1 up=1"},
		"only hard links stay put":  {"models/a=1 | models/h+models/a models/s>a | models/a=2", "a=2 h=1 s=2"},
		"a bad link is removed":     {"models/a=1 models/l>/etc/hosts | models/.wh.l=", "a=1"},
	} {
		if got, err := assemble(t, source.Layers{Root: "models"}, layersOf(c.layers)); got != c.want || err != nil {
			t.Errorf("%s: got %q, error %v", name, got, err)
		}
	}
}

func TestAssembleFilters(t *testing.T) {
	layers := layersOf("models/blobs/1=w models/m.bin>blobs/1 models/old.bin=o models/broken>/etc/hosts models/pipe!")
	if got, err := assemble(t, source.Layers{Root: "models", Include: []string{"/*.bin"}, Exclude: []string{"old*"}}, layers); got != "m.bin=w" {
		t.Errorf("got %q, error %v", got, err)
	}
	_, err := assemble(t, source.Layers{Root: "models", Include: []string{"*.gguf"}}, layers)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.SourceNotFound, "*.gguf", "3 files")
}

func TestAssembleArtifact(t *testing.T) {
	if got, err := assemble(t, source.Layers{}, layersOf("./ a=1 raw=old | d/b=2 l>raw"), "raw"); got != "a=1 d/b=2 l=raw raw=raw" {
		t.Errorf("got %q, error %v", got, err)
	}
	for _, layer := range []string{"../a=1", "a=1 l>/a"} {
		_, err := assemble(t, source.Layers{}, layersOf(layer))
		sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidArchive, "outside")
	}
}

func TestAssembleRefuses(t *testing.T) {
	whole := tarOf("models/a=" + strings.Repeat("x", 2000))
	for word, c := range map[string]struct {
		layers [][]byte
		reason fault.Reason
	}{
		"no files under /models": {layersOf("app/model=1 models/"), fault.SourceNotFound},
		"behind a link":          {layersOf("models/a=1 | models>/data data/a=1"), fault.SourceNotFound},
		"models/abs":             {layersOf("etc/hosts=1 models/abs>/etc/hosts"), fault.InvalidArchive},
		"models/rel":             {layersOf("models/rel>../../etc/hosts"), fault.InvalidArchive},
		"models/hard":            {layersOf("etc/hosts=1 models/hard+etc/hosts"), fault.InvalidArchive},
		"cycle":                  {layersOf("models/top>/"), fault.InvalidArchive},
		"device":                 {layersOf("models/null!"), fault.InvalidArchive},
		"layer 2 of 2":           {[][]byte{whole, whole[:1000]}, fault.InvalidArchive},
		"limits.modelFiles":      {layersOf("models/a= models/b= models/c= models/d= models/e= | models/f= models/g= models/h= models/i="), fault.LimitExceeded},
		"limits.unpackBytes":     {layersOf("models/a=" + strings.Repeat("x", 6000) + " | models/b=" + strings.Repeat("x", 6000)), fault.LimitExceeded},
		"limits.unpackRatio":     {layersOf("models/a=1 ignored=" + strings.Repeat("x", 2<<20)), fault.LimitExceeded},
	} {
		t.Run(word, func(t *testing.T) {
			_, err := assemble(t, source.Layers{Root: "models"}, c.layers)
			sourcetest.WantFault(t, err, fault.KindPermanent, c.reason, word)
		})
	}
}
