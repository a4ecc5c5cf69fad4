package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// member is a file of an archive, and where its bytes are.
type member struct {
	name, source string
	mode         int64
}

// membersOf lists the files under dir, in the order of their names.
func membersOf(dir, prefix string) ([]member, error) {
	var members []member
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			members = append(members, member{path.Join(prefix, name), filepath.Join(dir, name), 0o644})
		}
		return err
	})
	return members, err
}

// pack writes a tar, compressed if its name says so. It records no time or owner, so the same files give the same bytes.
func pack(name string, members []member) error {
	file, err := os.Create(filepath.Join(out, name))
	if err != nil {
		return err
	}
	if !strings.HasSuffix(name, "gz") {
		return errors.Join(writeTar(file, members), file.Close())
	}
	compressed := gzip.NewWriter(file)
	return errors.Join(writeTar(compressed, members), compressed.Close(), file.Close())
}

func writeTar(w io.Writer, members []member) error {
	archive := tar.NewWriter(w)
	for _, m := range members {
		info, err := os.Stat(m.source)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: m.name, Mode: m.mode, Size: info.Size(), ModTime: time.Unix(0, 0)}); err != nil {
			return err
		}
		if err := copyFile(archive, m.source); err != nil {
			return err
		}
	}
	return archive.Close()
}
