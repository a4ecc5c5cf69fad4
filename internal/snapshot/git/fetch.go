package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source/web"
)

var errRefused = errors.New("the server will not send what was asked for")

// Checkout is a commit's files on this disk.
type Checkout struct {
	Dir string
	// Unusable has, by path, the submodules and the pointers to large files, whose content is not in the repository.
	Unusable map[string]error
}

// Fetch writes the files of a commit's Subdir under dir, wherever its ref has gone since it was pinned.
func (r Remote) Fetch(ctx context.Context, commit, dir string) (Checkout, error) {
	ad, err := r.advertised(ctx)
	if err != nil {
		return Checkout{}, err
	}
	file := filepath.Join(dir, "pack")
	defer os.Remove(file)
	err = r.download(ctx, ad, ad.shallowest(commit), true, file)
	if errors.Is(err, errRefused) && ad.history(r.candidates()) != nil {
		r.Log("the server does not send a single commit; fetching the history to find it")
		err = r.download(ctx, ad, ad.history(r.candidates()), false, file)
	}
	if errors.Is(err, errRefused) {
		return Checkout{}, r.gone(commit)
	} else if err != nil {
		return Checkout{}, err
	}
	objects, err := r.openPack(ctx, file)
	if err != nil {
		return Checkout{}, err
	}
	defer objects.Close()
	if has, _ := objects.Contains(plumbing.NewHash(commit)); !has {
		return Checkout{}, r.gone(commit)
	}
	return r.checkOut(ctx, objects, commit, filepath.Join(dir, "tree"))
}

func (r Remote) gone(commit string) error {
	if fullCommit.MatchString(r.Ref) {
		return fault.Permanent(fault.SourceNotFound, "%s has no commit %s on any branch or tag; push it, or correct the URL", r.Name(), commit)
	}
	return fault.Permanent(fault.SourceChanged, "%s no longer has the commit %s, which %s named; apply again to pin what is there now", r.Name(), commit, r.Ref)
}

// shallowest asks for the commit by an annotated tag where only that is advertised, since every server sends what it advertises.
func (ad advertisement) shallowest(commit string) []string {
	want := commit
	for name, hash := range ad.refs {
		if hash != commit {
			continue
		}
		tag, peeled := strings.CutSuffix(name, "^{}")
		if !peeled {
			return []string{commit}
		}
		want = cmp.Or(ad.refs[tag], want)
	}
	return []string{want}
}

// history is the tips of the branches, the tags and the named refs.
func (ad advertisement) history(named []string) []string {
	var tips []string
	for name, hash := range ad.refs {
		usual := strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
		if usual && !strings.HasSuffix(name, "^{}") || slices.Contains(named, name) {
			tips = append(tips, hash)
		}
	}
	slices.Sort(tips)
	return slices.Compact(tips)
}

func (ad advertisement) offers(capability string) bool {
	return slices.Contains(ad.capabilities, capability)
}

func (ad advertisement) request(wants []string, shallow bool) []byte {
	var body bytes.Buffer
	line := func(text string) { fmt.Fprintf(&body, "%04x%s\n", len(text)+5, text) }
	// Azure DevOps insists on multi_ack_detailed, which changes nothing for a client that has no objects.
	asked := slices.DeleteFunc([]string{"multi_ack_detailed", "side-band-64k", "ofs-delta", "no-progress", "shallow"}, func(c string) bool { return !ad.offers(c) })
	line(strings.Join(append([]string{"want", wants[0]}, asked...), " "))
	for _, want := range wants[1:] {
		line("want " + want)
	}
	if shallow && ad.offers("shallow") {
		line("deepen 1")
	}
	body.Write(pktline.FlushPkt)
	line("done")
	return body.Bytes()
}

// download saves the pack that holds wants.
func (r Remote) download(ctx context.Context, ad advertisement, wants []string, shallow bool, file string) error {
	resp, err := r.do(ctx, web.Request{
		Method: http.MethodPost, URL: ad.base.JoinPath("/" + service), Body: ad.request(wants, shallow),
		Private: http.Header{"Content-Type": {"application/x-" + service + "-request"}, "Accept": {"application/x-" + service + "-result"}},
		Final:   func(*http.Response) bool { return true },
	})
	if err != nil && shallow && fault.Of(err).Reason == fault.InvalidSource { // Some servers refuse with a 400.
		return errRefused
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	limited := &io.LimitedReader{R: resp.Body, N: r.Limits.UploadBytes}
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	err = errors.Join(copyPack(out, bufio.NewReaderSize(limited, 128<<10), ad.offers("side-band-64k")), out.Close())
	_, ofDisk := errors.AsType[*os.PathError](err)
	switch {
	case limited.N == 0:
		return fault.Permanent(fault.LimitExceeded, "%s sends more than %s (limits.uploadBytes); give an archive of the part that is needed",
			r.Name(), humanize.IBytes(uint64(r.Limits.UploadBytes)))
	case err == nil, ofDisk, errors.Is(err, errRefused):
		return err
	}
	return r.broken(ctx, err)
}

// copyPack skips the lines that come before the pack, and takes that out of its side band.
func copyPack(out io.Writer, in io.Reader, sideBand bool) error {
	lines := pktline.NewScanner(in)
	for started := false; lines.Scan(); {
		switch line := lines.Bytes(); {
		case !started:
			if started = bytes.HasPrefix(line, []byte("NAK")); started && !sideBand {
				_, err := io.Copy(out, in)
				return err
			}
		case len(line) == 0:
			return nil
		case line[0] == 1:
			if _, err := out.Write(line[1:]); err != nil {
				return err
			}
		case line[0] == 3:
			return fmt.Errorf("%q", line[1:])
		}
	}
	if _, refused := errors.AsType[*pktline.ErrorLine](lines.Err()); refused {
		return errRefused
	}
	return cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}
