package snapshot_test

import (
	"testing"

	"github.com/slipway-ml/slipway/internal/snapshot"
	"github.com/slipway-ml/slipway/internal/source"
)

func TestFindFollowsLinksAsAFileSystemDoes(t *testing.T) {
	tree := snapshot.New(source.Listing{Files: []source.File{
		{Path: "a"}, {Path: "d/a"}, {Path: "d/e/b"}, {Path: "deep", Link: "d/e"}, {Path: "up", Link: "deep/../a"},
		{Path: "loop", Link: "loop"}, {Path: "out", Link: "../a"}, {Path: "root", Link: "/a"},
	}}.Sorted(), nil)
	for name, want := range map[string]string{
		"./a": "a", "deep/b": "d/e/b", "up": "d/a", "/a": "", "a/b": "", "d": "", "deep": "", "loop": "", "out": "", "root": "",
	} {
		if file, ok := tree.Find(name); file.Path != want || ok != (want != "") {
			t.Errorf("%s leads to %q, want %q", name, file.Path, want)
		}
	}
}
