package spec

// report collects the problems of one document and finds their lines.
type report struct {
	errs  *Error
	lines map[string]int
	// unread holds the paths whose values could not be decoded. Validation
	// keeps quiet about those, so that one slip gives one problem.
	unread map[string]bool
}

func newReport(errs *Error) *report {
	return &report{errs: errs, lines: map[string]int{}, unread: map[string]bool{}}
}

// line is that of the path, or of the closest thing around it that was written.
func (r *report) line(path string) int {
	for ; path != ""; path = parentPath(path) {
		if line, ok := r.lines[path]; ok {
			return line
		}
	}
	return r.lines[""]
}

// add records a problem, unless it only follows from a value that was not decoded.
func (r *report) add(path, format string, args ...any) {
	for p := path; p != ""; p = parentPath(p) {
		if r.unread[p] {
			return
		}
	}
	r.errs.add(path, r.line(path), format, args...)
}

// unreadable records that the value at path could not be decoded.
func (r *report) unreadable(path, format string, args ...any) {
	r.errs.add(path, r.line(path), format, args...)
	r.unread[path] = true
}
