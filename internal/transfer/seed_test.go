package transfer_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/sourcetest"
	"github.com/slipway-ml/slipway/internal/store"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/events"
)

func TestWhatIsCheckedAndWhatIsFetchedAgain(t *testing.T) {
	md := md5.Sum(weights)
	digest := "sha256:" + sum([]byte(sum(weights)+"  m.bin\n"))
	for name, c := range map[string]struct {
		headers        headers
		sha256, digest string
		verified       events.Verified
		stored         int64
	}{
		"size alone":       {verified: events.VerifiedSize},
		"version":          {headers: versioned, verified: events.VerifiedSize, stored: size},
		"origin's SHA-256": {headers: headers{"X-Checksum-Sha256": sum(weights)}, verified: events.VerifiedChecksum, stored: size},
		"origin's MD5":     {headers: headers{"Content-MD5": base64.StdEncoding.EncodeToString(md[:])}, verified: events.VerifiedChecksum},
		"MD5 and version":  {headers: headers{"ETag": `"v1"`, "Content-MD5": base64.StdEncoding.EncodeToString(md[:])}, verified: events.VerifiedChecksum, stored: size},
		"request's sha256": {sha256: strings.ToUpper(sum(weights)), verified: events.VerifiedChecksum, stored: size},
		"request's digest": {headers: versioned, digest: digest, verified: events.VerifiedChecksum, stored: size},
	} {
		t.Run(name, func(t *testing.T) {
			st, req, e := newStore(t), pin(t, serve(t, weights, c.headers).uri), engine()
			req.SHA256, req.Digest = c.sha256, c.digest
			for _, stored := range []int64{0, c.stored} {
				var last [2]int64
				e.Progress = func(done, total int64) { last = [2]int64{done, total} }
				if got := transfer.Stored(st, req); got != stored {
					t.Errorf("%d bytes are stored, want %d", got, stored)
				}
				got := must(e.Seed(t.Context(), st, req))
				if want := (transfer.Result{Digest: digest, Files: 1, Bytes: size, Fetched: size - stored, Verified: c.verified}); got != want {
					t.Errorf("got %+v, want %+v", got, want)
				}
				if last != [2]int64{size, size} {
					t.Errorf("progress ended at %v", last)
				}
				wantTree(t, st, got, model)
			}
		})
	}
}

func TestOneOfTenFilesChanges(t *testing.T) {
	content := files{"d/__init__.py": ""}
	for i := range 9 {
		content[fmt.Sprint("shard-", i)] = fmt.Sprint("weights ", i)
	}
	st, dir := newStore(t), write(t.TempDir(), content)
	first := must(engine().Seed(t.Context(), st, pin(t, "file://"+dir)))
	write(dir, files{"shard-3": "new"})
	second := must(engine().Seed(t.Context(), st, pin(t, "file://"+dir)))
	if second.Fetched != 3 || second.Files != 10 {
		t.Errorf("got %+v", second)
	}
	wantTree(t, st, first, content)
	content["shard-3"] = "new"
	wantTree(t, st, second, content)

	if elsewhere := must(engine().Seed(t.Context(), st, pin(t, "file://"+write(t.TempDir(), content)))); elsewhere.Fetched != 0 || elsewhere.Digest != second.Digest {
		t.Errorf("the same files at another URI: %+v", elsewhere)
	}
}

func TestOneWrongByte(t *testing.T) {
	wrong := bytes.Clone(weights)
	wrong[half]++
	checked := headers{"X-Checksum-Sha256": sum(weights)}
	st, o := newStore(t), serve(t, weights, checked, times(4, send(wrong))...)
	_, err := engine().Seed(t.Context(), st, pin(t, o.uri))
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, sum(weights), sum(wrong))
	o.wantGets(t, "", "", "")
	wantFiles(t, st.Dir(), files{"format": "1\n", "collect.lock": "", "tmp/": ""})

	wantTree(t, st, must(engine().Seed(t.Context(), st, pin(t, o.uri))), model)
}

func TestExpectationsHoldWhenAllIsStored(t *testing.T) {
	st, other := newStore(t), sourcetest.Bytes(2, size)
	must(engine().Seed(t.Context(), st, pin(t, serve(t, other, versioned).uri)))
	req := pin(t, serve(t, weights, versioned).uri)
	good := must(engine().Seed(t.Context(), st, req))

	req.SHA256 = sum(other)
	_, err := engine().Seed(t.Context(), st, req)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, sum(other), sum(weights))
	req.SHA256, req.Digest = "", "sha256:"+sum(other)
	_, err = engine().Seed(t.Context(), st, req)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch, req.Digest, good.Digest)
	wantTree(t, st, good, model)
}

func TestBytesThatFailTheDigestAreNotKeptAsThatVersion(t *testing.T) {
	st, req := newStore(t), pin(t, serve(t, weights, versioned, send(sourcetest.Bytes(2, size))).uri)
	req.Digest = sum([]byte(sum(weights) + "  m.bin\n"))
	_, err := engine().Seed(t.Context(), st, req)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.ChecksumMismatch)
	wantFiles(t, st.Dir()+"/trees", nil)
	wantTree(t, st, must(engine().Seed(t.Context(), st, req)), model)
}

func TestRecovers(t *testing.T) {
	var creeping []http.HandlerFunc
	creepingGets := []string{""}
	for i := 1; i <= 7; i++ {
		creeping, creepingGets = append(creeping, upTo(i*1000, end)), append(creepingGets, from(i*1000))
	}
	for name, c := range map[string]struct {
		headers headers
		script  []http.HandlerFunc
		gets    []string
	}{
		"429, then a reset":        {versioned, []http.HandlerFunc{status(429, "1"), reset}, []string{"", "", ""}},
		"a short body":             {versioned, []http.HandlerFunc{upTo(half, end)}, []string{"", from(half)}},
		"no version, so no resume": {nil, []http.HandlerFunc{upTo(half, end)}, []string{"", ""}},
		"progress uses no retry":   {versioned, creeping, creepingGets},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st, o, e := newStore(t), serve(t, weights, c.headers, c.script...), engine()
			var log string
			e.Log = func(line string) { log += line + "\n" }
			req := pin(t, o.uri+"?sig=MARKER")
			wantTree(t, st, must(e.Seed(t.Context(), st, req)), model)
			o.wantGets(t, c.gets...)
			if strings.Contains(log, "MARKER") || strings.Contains(name, "429") != strings.Contains(log, "again in 1s") {
				t.Errorf("log: %s", log)
			}
		})
	}
}

func TestSilentOriginIsResumed(t *testing.T) {
	t.Parallel()
	st, o, e := newStore(t), serve(t, weights, versioned, upTo(half, hang)), engine()
	e.IdleTimeout = 500 * time.Millisecond
	result := must(e.Seed(t.Context(), st, pin(t, o.uri)))
	wantTree(t, st, result, model)
	if result.Fetched != size {
		t.Errorf("fetched %d bytes with the ranges %q", result.Fetched, o.gets())
	}
}

func TestGivesUp(t *testing.T) {
	unsized := func(data []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		kind   fault.Kind
		reason fault.Reason
		gets   int
		after  time.Duration
	}{
		"down":             {status(503, ""), fault.KindTransient, fault.SourceUnavailable, 5, 0},
		"long Retry-After": {status(429, "120"), fault.KindTransient, fault.SourceUnavailable, 1, 2 * time.Minute},
		"denied":           {status(403, ""), fault.KindPermanent, fault.SourceDenied, 1, 0},
		"always short":     {unsized(weights[:half]), fault.KindTransient, fault.SourceUnavailable, 5, 0},
		"too long":         {unsized(append(weights[:size:size], 0)), fault.KindPermanent, fault.SourceChanged, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st, o := newStore(t), serve(t, weights, versioned, times(20, c.answer)...)
			_, err := engine().Seed(t.Context(), st, pin(t, o.uri))
			sourcetest.WantFault(t, err, c.kind, c.reason, o.uri)
			if gets, after := len(o.gets()), fault.Of(err).After; gets != c.gets || after != c.after {
				t.Errorf("gave up after %d GETs, with After %s", gets, after)
			}
			wantFiles(t, st.Dir()+"/trees", nil)
		})
	}
}

func TestTwoSeedersMakeOneTransfer(t *testing.T) {
	waiting := make(chan struct{})
	o := serve(t, weights, versioned, upTo(half, func(w http.ResponseWriter, _ *http.Request) {
		<-waiting
		_, _ = w.Write(weights[half:])
	}))
	dir, req, e := t.TempDir(), pin(t, o.uri), engine()
	e.Log = func(string) { close(waiting) }
	var results [2]transfer.Result
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() { results[i] = must(e.Seed(t.Context(), must(store.Open(dir)), req)) })
	}
	wg.Wait()
	o.wantGets(t, "")
	for _, result := range results {
		wantTree(t, must(store.Open(dir)), result, model)
	}
}

func TestNoSpaceIsFoundBeforeTheFirstByte(t *testing.T) {
	o := serve(t, weights, versioned)
	req := pin(t, o.uri)
	req.Listing.Files[0].Size = 1<<62 + 1
	_, err := engine().Seed(t.Context(), newStore(t), req)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.NoSpace, "4.0 EiB")
	byValue, _ := errors.AsType[transfer.SpaceError](err)
	if short, ok := errors.AsType[*transfer.SpaceError](err); !ok || *short != byValue || short.Short <= 0 || short.Short > 1<<62+1 {
		t.Errorf("short by %v", short)
	}
	_, err = engine().Fetch(t.Context(), req, t.TempDir(), nil)
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.NoSpace)
	o.wantGets(t)
}

func TestCheck(t *testing.T) {
	a, b := source.File{Path: "a", Checksum: "sha256:" + sum(nil)}, source.File{Path: "b"}
	of := func(files ...source.File) source.Listing { return source.Listing{Files: files} }
	for name, c := range map[string]struct {
		req    transfer.Request
		reason fault.Reason
	}{
		"no files":          {transfer.Request{}, fault.SourceNotFound},
		"unsafe path":       {transfer.Request{Listing: of(source.File{Path: "../a"})}, fault.InvalidSource},
		"link":              {transfer.Request{Listing: of(source.File{Path: "a", Link: "b"})}, fault.InvalidSource},
		"sha256 of several": {transfer.Request{Listing: of(a, b), SHA256: sum(nil)}, fault.InvalidSource},
		"unpack of several": {transfer.Request{Listing: of(a, b), Unpack: true}, fault.InvalidSource},
		"malformed sha256":  {transfer.Request{Listing: of(a), SHA256: "abc"}, fault.InvalidRequest},
		"other sha256":      {transfer.Request{Listing: of(a), SHA256: sum(weights)}, fault.ChecksumMismatch},
		"other digest":      {transfer.Request{Listing: of(a), Digest: "sha256:" + sum(weights)}, fault.ChecksumMismatch},
	} {
		t.Run(name, func(t *testing.T) { sourcetest.WantFault(t, transfer.Check(c.req), fault.KindPermanent, c.reason) })
	}
	e := engine()
	e.Limits.ModelFiles = 1
	_, err := e.Seed(t.Context(), newStore(t), transfer.Request{Listing: of(a, b)})
	sourcetest.WantFault(t, err, fault.KindPermanent, fault.LimitExceeded, "limits.modelFiles")
}

func TestProbe(t *testing.T) {
	o := serve(t, weights, versioned, send(weights), status(503, ""))
	req := pin(t, o.uri)
	if err := transfer.Probe(t.Context(), engine().Source, req); err != nil {
		t.Error(err)
	}
	o.wantGets(t, "bytes=0-0")
	sourcetest.WantFault(t, transfer.Probe(t.Context(), engine().Source, req), fault.KindTransient, fault.SourceUnavailable)
	req.Listing.Files[0].Version = `"v0"`
	sourcetest.WantFault(t, transfer.Probe(t.Context(), engine().Source, req), fault.KindPermanent, fault.SourceChanged)
}

func TestResolveRetries(t *testing.T) {
	// With no length, pinning needs a GET, which the script fails once.
	o := serve(t, nil, versioned, status(503, ""))
	if listing, err := engine().Resolve(t.Context(), o.uri); err != nil || len(listing.Files) != 1 {
		t.Errorf("got %+v, error %v", listing, err)
	}
}
