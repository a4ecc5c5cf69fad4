package benchwork

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	bytesPerSecond = 80e6
	latency        = 20 * time.Millisecond
	burstBytes     = 1 << 20
	commit         = "0123456789abcdef0123456789abcdef01234567"
	modified       = "2026-01-01T00:00:00.000Z"
)

// origin speaks just enough of S3 and the Hub for the clients, and sends by
// sendfile, since it shares their cores. It checks no signature.
type origin struct {
	models map[string]Model
	// cdn is this server under another host name.
	cdn string
}

// Serve has every model under its name in the buckets crc and md5, and in the Hub as bench/NAME.
func Serve(models map[string]Model) *httptest.Server {
	o := &origin{models: models}
	server := httptest.NewUnstartedServer(o)
	o.cdn = "http://" + strings.Replace(server.Listener.Addr().String(), "127.0.0.1", "localhost", 1)
	server.Start()
	return server
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(latency)
	switch first, rest, _ := strings.Cut(r.URL.Path[1:], "/"); first {
	case "crc", "md5":
		o.s3(w, r, first, rest)
	case "api":
		o.hubAPI(w, r, strings.TrimPrefix(rest, "models/bench/"))
	case "bench":
		o.hubFile(w, r, strings.Replace(rest, "/resolve/"+commit, "", 1))
	default:
		http.NotFound(w, r)
	}
}

func (o *origin) object(key string) (object, bool) {
	name, file, _ := strings.Cut(key, "/")
	return o.models[name].find(file)
}

func (o *origin) s3(w http.ResponseWriter, r *http.Request, bucket, key string) {
	if key == "" {
		o.list(w, r)
		return
	}
	file, ok := o.object(key)
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("ETag", strconv.Quote(file.etag))
	if bucket == "crc" && r.Header.Get("X-Amz-Checksum-Mode") != "" && r.Header.Get("Range") == "" {
		w.Header().Set("X-Amz-Checksum-Crc64nvme", file.crc64)
		w.Header().Set("X-Amz-Checksum-Type", "FULL_OBJECT")
	}
	if part, err := strconv.ParseInt(r.URL.Query().Get("partNumber"), 10, 64); err == nil {
		w.Header().Set("X-Amz-Mp-Parts-Count", fmt.Sprint(file.size/partBytes))
		r.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", (part-1)*partBytes, part*partBytes-1))
	}
	send(w, r, file)
}

func (o *origin) list(w http.ResponseWriter, r *http.Request) {
	const pageSize = 1000
	query := r.URL.Query()
	name := strings.TrimSuffix(query.Get("prefix"), "/")
	files := o.models[name]
	from, _ := strconv.Atoi(query.Get("continuation-token"))
	to := min(from+pageSize, len(files))
	w.Header().Set("Content-Type", "application/xml")
	fmt.Fprintf(w, `<ListBucketResult><KeyCount>%d</KeyCount><IsTruncated>%t</IsTruncated>`, to-from, to < len(files))
	if to < len(files) {
		fmt.Fprintf(w, `<NextContinuationToken>%d</NextContinuationToken>`, to)
	}
	for _, f := range files[from:to] {
		fmt.Fprintf(w, `<Contents><Key>%s/%s</Key><LastModified>%s</LastModified><ETag>"%s"</ETag><Size>%d</Size><StorageClass>STANDARD</StorageClass></Contents>`,
			name, f.name, modified, f.etag, f.size)
	}
	fmt.Fprint(w, `</ListBucketResult>`)
}

type (
	hubLFS struct {
		OID         string `json:"oid"`
		Size        int64  `json:"size"`
		PointerSize int    `json:"pointerSize"`
	}
	hubEntry struct {
		Type string  `json:"type"`
		Path string  `json:"path"`
		Size int64   `json:"size"`
		OID  string  `json:"oid"`
		LFS  *hubLFS `json:"lfs,omitempty"`
	}
)

func (o *origin) hubAPI(w http.ResponseWriter, r *http.Request, path string) {
	name, call, _ := strings.Cut(path, "/")
	var entries []hubEntry
	for _, f := range o.models[name] {
		entry := hubEntry{Type: "file", Path: f.name, Size: f.size, OID: f.gitSHA1}
		if f.at != "" {
			entry.LFS = &hubLFS{OID: f.sha256, Size: f.size, PointerSize: 134}
		}
		entries = append(entries, entry)
	}
	w.Header().Set("Content-Type", "application/json")
	switch {
	case entries == nil:
		http.NotFound(w, r)
	case strings.HasPrefix(call, "tree/"):
		_ = json.NewEncoder(w).Encode(entries)
	default:
		_ = json.NewEncoder(w).Encode(map[string]string{"id": "bench/" + name, "sha": commit})
	}
}

func (o *origin) hubFile(w http.ResponseWriter, r *http.Request, key string) {
	file, ok := o.object(key)
	w.Header().Set("X-Repo-Commit", commit)
	switch {
	case !ok:
		http.NotFound(w, r)
	case file.at == "":
		w.Header().Set("ETag", strconv.Quote(file.gitSHA1))
		send(w, r, file)
	default:
		w.Header().Set("X-Linked-Etag", strconv.Quote(file.sha256))
		w.Header().Set("X-Linked-Size", fmt.Sprint(file.size))
		http.Redirect(w, r, o.cdn+"/md5/"+key, http.StatusFound)
	}
}

func send(w http.ResponseWriter, r *http.Request, file object) {
	first, last, status := int64(0), file.size-1, http.StatusOK
	if n, _ := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); n > 0 {
		last, status = min(last, file.size-1), http.StatusPartialContent
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, file.size))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", fmt.Sprint(last-first+1))
	w.Header().Set("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
	w.WriteHeader(status)
	switch {
	case r.Method == http.MethodHead:
	case file.at == "":
		var data bytes.Buffer
		_ = file.writeTo(&data)
		_, _ = w.Write(data.Bytes()[first : last+1])
	case stream(w, file.at, first, last+1) != nil:
		panic(http.ErrAbortHandler)
	}
}

// stream keeps to the rate. A client that falls behind makes up at most one burst.
func stream(w io.Writer, path string, from, to int64) error {
	const interval = time.Second * burstBytes / bytesPerSecond
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.Seek(from, io.SeekStart)
	for due := time.Now(); from < to && err == nil; from += burstBytes {
		if due = due.Add(interval); time.Since(due) > 0 {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
		_, err = io.CopyN(w, f, min(burstBytes, to-from))
	}
	return err
}
