package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/multimodel"
	"github.com/slipway-ml/slipway/internal/multimodel/protocol"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/store"
)

// files is the agent's directory:
//
//	models/NAME             a link to a tree in the store, or to a pulled one
//	agent/KEY/record.json   what the server was given under a name
//	agent/KEY/SUM/          pulled files, which are in SUM.part until they are whole
//	agent/KEY/view-*/       links to the files of either, in directories that are newer
//
// Nothing is synced: whatever loses these files loses the server too.
type files struct {
	dir, storeDir string
	pull          func(ctx context.Context, e multimodel.Entry, dir string) error

	// mu guards store, and the directories that names with a slash share.
	mu    sync.Mutex
	store *store.Store
}

const (
	recordFile = "record.json"
	// dirMode lets a server read that runs as another user.
	dirMode = 0o755
)

func validName(name string) bool { return fs.ValidPath(name) && name != "." }

func (f *files) home(name string) string {
	return filepath.Join(f.dir, "agent", fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:32])
}

func (f *files) place(name string) string { return filepath.Join(protocol.Repository(f.dir), name) }

// prepare makes the repository, which a server that downloads must be able to write.
func (f *files) prepare(writable bool) error {
	err := os.MkdirAll(f.place(""), dirMode)
	if err == nil && writable {
		err = os.Chmod(f.place(""), fs.ModePerm)
	}
	return err
}

// records returns what an earlier agent saved, and clears away what it fetched and never offered.
func (f *files) records() (records []record) {
	homes, _ := os.ReadDir(filepath.Join(f.dir, "agent")) // A first agent finds none.
	for _, entry := range homes {
		home := filepath.Join(f.dir, "agent", entry.Name())
		var r record
		if data, err := os.ReadFile(filepath.Join(home, recordFile)); err == nil && json.Unmarshal(data, &r) == nil && validName(r.Name) {
			records = append(records, r)
		} else {
			_ = os.RemoveAll(home) // It only takes room.
		}
	}
	return records
}

func (f *files) save(r record) error {
	data, _ := json.Marshal(r) // It holds only text.
	return replaceFile(filepath.Join(f.home(r.Name), recordFile), data)
}

func replaceFile(file string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), dirMode); err != nil {
		return err
	}
	if err := os.WriteFile(file+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// fetch returns the directory that holds an entry's files.
func (f *files) fetch(ctx context.Context, e multimodel.Entry) (string, error) {
	sum, ok := strings.CutPrefix(e.Digest, "sha256:")
	switch {
	case !ok || !source.ValidChecksum(e.Digest):
		return "", fault.Permanent(fault.LoadFailed, "%q is not the digest of a model", e.Digest)
	case e.Image == "" && f.storeDir != "":
		return f.tree(e.Digest)
	case e.Image == "":
		return "", fault.Permanent(fault.Unsupported, "the replica mounts no store; give the model delivery: image")
	case f.pull == nil:
		return "", fault.Permanent(fault.Unsupported, "the replica cannot pull images; give the model delivery: volume")
	}
	dir := filepath.Join(f.home(e.ServedName), sum)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(dir+".part", dirMode); err != nil {
		return "", err
	}
	if err := f.pull(ctx, e, dir+".part"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".part", dir)
}

func (f *files) tree(digest string) (dir string, err error) {
	f.mu.Lock()
	if f.store == nil {
		f.store, err = store.Open(f.storeDir)
	}
	st := f.store
	f.mu.Unlock()
	if err != nil {
		return "", err
	}
	dir, ok := st.Tree(digest)
	if !ok {
		// A shared volume may show a new directory late.
		return "", fault.Transient(fault.SourceUnavailable, "the store does not hold the files of %s; if that lasts, replay the model", digest)
	}
	return dir, nil
}

// tidy removes a model's pulled files, but for the good ones and those of a digest, and the views that it has done with.
func (f *files) tidy(name string, good *weights, digest string) (err error) {
	entries, _ := os.ReadDir(f.home(name)) // With no directory there is nothing to remove.
	linked, _ := os.Readlink(f.place(name))
	for _, entry := range entries {
		dir, of := filepath.Join(f.home(name), entry.Name()), "sha256:"+strings.TrimSuffix(entry.Name(), ".part")
		needed := dir == linked || of == digest || good != nil && of == good.Digest
		if !needed && (source.ValidChecksum(of) || strings.HasPrefix(entry.Name(), viewPrefix)) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	return err
}

func (f *files) remove(name string) error {
	if err := f.unlink(name); err != nil {
		return err
	}
	return os.RemoveAll(f.home(name))
}
