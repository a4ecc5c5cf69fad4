package file_test

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/file"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func link(path, target string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.Symlink(target, path))
}

func TestContract(t *testing.T) {
	root := t.TempDir()
	sourcetest.Run(t, sourcetest.Origin{
		Source: file.New([]string{root}, 0),
		Put: func(name string, data []byte) string {
			must(t, write(root+"/"+name, string(data)))
			return "file://" + root + "/" + url.PathEscape(name)
		},
		Remove: func(name string) { must(t, os.Remove(root+"/"+name)) },
	})
}

func TestFollowsLinksInsideTheRoots(t *testing.T) {
	models, blobs, alias := t.TempDir(), t.TempDir(), t.TempDir()+"/alias"
	must(t, write(blobs+"/d/x", "blob"), write(models+"/m/a.txt", "a"), write(models+"/m/a/__init__.py", ""), write(models+"/m-hf/b", "b"),
		link(models+"/m/w.bin", blobs+"/d/x"), link(models+"/m/sub", blobs+"/d"), link(alias, models))
	src := file.New([]string{alias, blobs}, 0)
	for _, uri := range []string{"file://" + models + "/m", "file://localhost" + alias + "/m/"} {
		listing, err := src.Resolve(t.Context(), uri)
		must(t, err)
		var got []string
		for _, f := range listing.Files {
			data, err := sourcetest.Read(t, src, uri, f, 0, f.Size)
			must(t, err)
			got = append(got, f.Path+"="+string(data))
		}
		if want := []string{"a.txt=a", "a/__init__.py=", "sub/x=blob", "w.bin=blob"}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", uri, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	top := t.TempDir()
	root := top + "/root"
	must(t, write(top+"/root-other/secret", "s"), link(root+"/escape/l", top+"/root-other/secret"),
		link(root+"/cycle/d/up", ".."), link(root+"/loop/l", "l"), link(root+"/dangling/l", "nothing"),
		os.MkdirAll(root+"/empty/d", 0o755), os.MkdirAll(root+"/pipe", 0o755), syscall.Mkfifo(root+"/pipe/p", 0o644),
		write(root+"/many/a", ""), write(root+"/many/b", ""), write(root+"/many/c", ""))
	for path, c := range map[string]struct {
		reason fault.Reason
		word   string
	}{
		"../root-other/secret":  {fault.Forbidden, "sources.fileRoots"},
		"../root-other/missing": {fault.Forbidden, "sources.fileRoots"},
		"escape":                {fault.Forbidden, "sources.fileRoots"},
		"cycle":                 {fault.InvalidSource, "cycle"},
		"loop":                  {fault.InvalidSource, "cycle"},
		"pipe":                  {fault.InvalidSource, "pipe/p"},
		"dangling":              {fault.SourceNotFound, "dangling/l"},
		"empty":                 {fault.SourceNotFound, "file://" + root + "/empty"},
		"no/such":               {fault.SourceNotFound, "file://" + root + "/no/such"},
		"many":                  {fault.LimitExceeded, "limits.modelFiles"},
	} {
		t.Run(path, func(t *testing.T) {
			_, err := file.New([]string{root}, 2).Resolve(t.Context(), "file://"+root+"/"+path)
			sourcetest.WantFault(t, err, fault.KindPermanent, c.reason, c.word)
		})
	}
	_, err := file.New(nil, 0).Resolve(t.Context(), "file://"+root+"/many")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden)
	_, err = file.New([]string{root}, 0).Resolve(t.Context(), "file://./many")
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.InvalidSource, "file:///")
}

func TestOpenChecksTheRootsAgain(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	must(t, write(root+"/m/a", "model"), write(outside+"/a", "other"))
	src, uri := file.New([]string{root}, 0), "file://"+root+"/m"
	f := sourcetest.Pin(t, src, uri)
	must(t, os.Remove(root+"/m/a"), link(root+"/m/a", outside+"/a"))
	_, err := sourcetest.Read(t, src, uri, f, 0, f.Size)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.Forbidden)
}
