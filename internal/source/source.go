// Package source is the contract between the places that files come from and
// the code that moves them.
package source

import (
	"context"
	"io"
)

// Source reads one URI scheme. Its errors are classified by package fault.
type Source interface {
	// Resolve pins what the URI names now. A single file is listed under its own name.
	Resolve(ctx context.Context, uri string) (Listing, error)
	// Open reads length bytes, from offset, of a file that Resolve listed. It
	// fails with SourceChanged if it can tell that the pinned version is gone.
	Open(ctx context.Context, uri string, file File, offset, length int64) (io.ReadCloser, error)
}

// Listing is the pinned content of a URI.
type Listing struct {
	// Files are sorted by path.
	Files []File `json:"files"`
	// Commit is the origin's name for the whole, where it has one: a hub's commit, an image's digest.
	Commit string `json:"commit,omitempty"`
	// Layers says how to get the model out of the files that are layers. It is nil if none is.
	Layers *Layers `json:"layers,omitempty"`
}

// Layers selects from tar layers, whose contents are unknown until they are fetched.
type Layers struct {
	// Root is the directory in the layers that holds the model. Empty is all of them.
	Root    string   `json:"root,omitempty"`
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// File is one pinned file.
type File struct {
	// Path is relative, clean and separated by slashes.
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Version is the origin's name for these bytes, such as an ETag. Empty if it has none.
	Version string `json:"version,omitempty"`
	// Retained means that the origin goes on serving this version after the file is overwritten.
	Retained bool `json:"retained,omitempty"`
	// Key is the origin's name for the file, where the URI and Path do not give it.
	Key string `json:"key,omitempty"`
	// Layer means that it is a tar, to be applied over the layers whose paths sort before it.
	Layer bool `json:"layer,omitempty"`
	// Checksum is the strongest that the origin offers, as ALGORITHM:HEX. Empty if it has none.
	Checksum string `json:"checksum,omitempty"`
	// Executable and Link matter to build contexts only; a model has plain files.
	Executable bool   `json:"executable,omitempty"`
	Link       string `json:"link,omitempty"`
	// Blob and Offset place an uploaded file in a registry blob, which small files share.
	Blob   string `json:"blob,omitempty"`
	Offset int64  `json:"offset,omitempty"`
}
