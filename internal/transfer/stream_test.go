package transfer_test

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/transfer"
)

// streamed returns what the last call of the consumer got.
func streamed(t *testing.T, e transfer.Engine, req transfer.Request) (got []byte, err error) {
	t.Helper()
	stream := must(e.Stream(req))
	defer stream.Close()
	sums, err := stream.Read(t.Context(), req.Listing.Files, func(next transfer.Next) error {
		var buf bytes.Buffer
		defer func() { got = buf.Bytes() }()
		return next(&buf)
	})
	if err == nil && sums[0] != sum(got) {
		t.Errorf("the sum is given as %s", sums[0])
	}
	return got, err
}

func TestAStreamRidesOutItsOrigin(t *testing.T) {
	damaged := slices.Concat([]byte{^weights[0]}, weights[1:])
	for name, c := range map[string]struct {
		headers    headers
		rangeBytes int64
		idle       time.Duration
		script     []http.HandlerFunc
		gets       []string
	}{
		"silence":           {headers: versioned, idle: time.Second, script: times(1, upTo(half, hang)), gets: []string{"", from(half)}},
		"a refusal, a cut":  {headers: versioned, script: []http.HandlerFunc{status(429, "0"), upTo(half, reset)}, gets: []string{"", "", from(half)}},
		"no ranges":         {headers: versioned, rangeBytes: 1000, script: times(9, upTo(size, end)), gets: []string{"bytes=0-999", ""}},
		"a wrong byte once": {headers: versioned, script: times(1, send(damaged)), gets: []string{"", ""}},
		// With no version, the two answers could be of different files.
		"a cut, no version": {rangeBytes: 1000, script: times(1, upTo(half, reset)), gets: []string{"", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, e := serve(t, weights, c.headers, c.script...), engine()
			e.RangeBytes, e.IdleTimeout = cmp.Or(c.rangeBytes, size), c.idle
			req := pin(t, o.uri)
			if c.headers != nil {
				req.SHA256 = sum(weights)
			}
			if got, err := streamed(t, e, req); err != nil || !bytes.Equal(got, weights) {
				t.Fatalf("got %d bytes (%v)", len(got), err)
			}
			o.wantGets(t, c.gets...)
		})
	}
}

func TestAStreamGivesUpOnAnOriginThatAlwaysBreaks(t *testing.T) {
	t.Parallel()
	o := serve(t, weights, nil, times(9, upTo(half, reset))...)
	_, err := streamed(t, engine(), pin(t, o.uri))
	if f := fault.Of(err); f.Kind != fault.KindTransient || f.Reason != fault.SourceUnavailable || len(o.gets()) != 3 {
		t.Errorf("%d requests ended in %v", len(o.gets()), err)
	}
}

func TestAStreamReadsRangesSideBySide(t *testing.T) {
	t.Parallel()
	const ranges = 16
	var waiting atomic.Int32
	all := make(chan struct{})
	// None but the first is answered until all have been asked for.
	together := func(w http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == ranges-1 {
			close(all)
		}
		select {
		case <-all:
			send(weights)(w, r)
		case <-r.Context().Done():
		}
	}
	o, e := serve(t, weights, versioned, append(times(1, send(weights)), times(ranges-1, together)...)...), engine()
	e.RangeBytes = size / ranges
	if got, err := streamed(t, e, pin(t, o.uri)); err != nil || !bytes.Equal(got, weights) || len(o.gets()) != ranges {
		t.Errorf("%d requests gave %d bytes (%v)", len(o.gets()), len(got), err)
	}
}
