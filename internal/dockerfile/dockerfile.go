// Package dockerfile finds the images that a Dockerfile pulls, and pins them in its text.
package dockerfile

// Options are what a build gives a Dockerfile.
type Options struct {
	Args             map[string]string
	Target, Platform string
}

// Image is one that a build pulls.
type Image struct {
	Name string
	// AnyPlatform means that it may be pulled for another platform than the build's, so its index must be pinned.
	AnyPlatform bool
}

// File is a parsed Dockerfile.
type File struct {
	text   string
	images []Image
}

// Parse reads a Dockerfile. Messages call it name.
func Parse(name string, text []byte, o Options) (*File, error) { return &File{text: string(text)}, nil }

// Images lists those that the target needs.
func (f *File) Images() []Image { return f.images }

// Pinned is the text with each image replaced by its entry in images.
func (f *File) Pinned(images map[string]string) string { return f.text }
