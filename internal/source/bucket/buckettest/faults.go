package buckettest

import (
	"bytes"
	"net/http"
	"sync"
)

// Fault answers a request in place of next, or passes it on.
type Fault func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc)

type faults struct {
	lock                sync.Mutex
	anywhere, downloads queue
}

// queue has faults that each serve once, and then one that lasts.
type queue struct {
	once    []Fault
	lasting Fault
}

// FailDownloads spends one fault on each of the next requests for an object's bytes.
func (f *faults) FailDownloads(each ...Fault) {
	f.change(func() { f.downloads.once = append(f.downloads.once, each...) })
}

// OnRequest applies a fault to every request. Nil ends that.
func (f *faults) OnRequest(fault Fault) { f.change(func() { f.anywhere.lasting = fault }) }

// OnDownload applies a fault to every request for an object's bytes. Nil ends that.
func (f *faults) OnDownload(fault Fault) { f.change(func() { f.downloads.lasting = fault }) }

func (f *faults) change(do func()) {
	f.lock.Lock()
	defer f.lock.Unlock()
	do()
}

func (f *faults) apply(q *queue, w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	var fault Fault
	f.change(func() {
		if fault = q.lasting; len(q.once) > 0 {
			fault, q.once = q.once[0], q.once[1:]
		}
	})
	if fault == nil {
		next(w, r)
		return
	}
	fault(w, r, next)
}

// Status answers with an error that, like real ones, repeats the request. retryAfter may be empty.
func Status(code int, retryAfter string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		if retryAfter != "" {
			w.Header().Set("Retry-After", retryAfter)
		}
		http.Error(w, r.URL.String()+" "+r.Header.Get("Authorization")+" "+r.Header.Get("X-Amz-Security-Token"), code)
	}
}

// Reset closes the connection with no answer.
func Reset(http.ResponseWriter, *http.Request, http.HandlerFunc) { panic(http.ErrAbortHandler) }

// IgnoreRange sends the whole object.
func IgnoreRange(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	r.Header.Del("Range")
	next(w, r)
}

// IgnoreConditions sends the object whatever If-Match says.
func IgnoreConditions(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	r.Header.Del("If-Match")
	next(w, r)
}

// Corrupt changes the first byte of the body.
func Corrupt(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	first := true
	next(writer{w, func(p []byte) (int, error) {
		if first && len(p) > 0 {
			p, first = bytes.Clone(p), false
			p[0] ^= 0xff
		}
		return w.Write(p)
	}}, r)
}

// CutAfter closes the connection after some bytes of the body.
func CutAfter(n int) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		left := n
		next(writer{w, func(p []byte) (int, error) {
			if len(p) <= left {
				left -= len(p)
				return w.Write(p)
			}
			_, _ = w.Write(p[:left])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}}, r)
	}
}

type writer struct {
	http.ResponseWriter
	write func([]byte) (int, error)
}

func (w writer) Write(p []byte) (int, error) { return w.write(p) }
