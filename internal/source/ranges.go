package source

import "io"

// Unranged marks a body, from Open, whose origin answered a request for a range
// with the whole file. The body still yields only the range, but the origin
// sends all that comes before it, so a reader should not ask for many.
type Unranged struct{ io.ReadCloser }
