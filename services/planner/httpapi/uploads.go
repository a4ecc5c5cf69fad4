package httpapi

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/slipway-ml/slipway/internal/api"
	"github.com/slipway-ml/slipway/internal/auth"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/upload"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// listingBytesPerFile leaves room for a long path and two digests.
const listingBytesPerFile = 1 << 10

// readListings reads a body whose size goes by the number of files that it lists.
func (s *Server) readListings(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	limits := s.env.Config.Limits
	return readBody(w, r, int64(limits.ModelFiles)*listingBytesPerFile+2*int64(limits.DocumentBytes), s.tooManyFiles())
}

func (s *Server) tooManyFiles() error {
	return fault.Permanent(fault.LimitExceeded, "an upload may have at most %d files (limits.modelFiles); use an archive", s.env.Config.Limits.ModelFiles)
}

func (s *Server) checkUploadSize(bytes int64) error {
	if limit := s.env.Config.Limits.UploadBytes; bytes > limit {
		return fault.Permanent(fault.LimitExceeded,
			"an upload may have at most %s (limits.uploadBytes); serve larger files from a URL", humanize.IBytes(uint64(limit)))
	}
	return nil
}

func readJSON[T api.Blobs | api.PlanRequest](s *Server, w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := s.readListings(w, r)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fault.Permanent(fault.InvalidRequest, "the body is not the JSON that this route takes: %w", err)
	}
	return value, nil
}

func (s *Server) postPlan(w http.ResponseWriter, r *http.Request) error {
	if err := s.plans.Take(r.PathValue("namespace"), time.Now()); err != nil {
		return err
	}
	req, err := readJSON[api.PlanRequest](s, w, r)
	if err != nil {
		return err
	}
	kind, _ := spec.Peek(req.Document)
	if err := callerOf(r).May(r.Context(), auth.Apply.On(kind), r.PathValue("namespace")); err != nil {
		return err
	}
	plan, err := s.planner.Preview(r.Context(), r.PathValue("namespace"), req)
	if err != nil && fault.Of(err).Kind == fault.KindPermanent {
		return refusal{http.StatusUnprocessableEntity, err}
	} else if err != nil {
		return err
	}
	return reply(w, http.StatusOK, plan)
}

func (s *Server) postMissing(w http.ResponseWriter, r *http.Request) error {
	wanted, err := readJSON[api.Blobs](s, w, r)
	if err != nil {
		return err
	}
	missing, err := s.registry.Artifacts(r.PathValue("namespace")).Missing(r.Context(), wanted.Digests)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, api.Blobs{Digests: append([]string{}, missing...)})
}

func (s *Server) putBlob(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength < 0 {
		return refusal{http.StatusLengthRequired, fault.Permanent(fault.InvalidRequest, "a blob needs a Content-Length")}
	}
	if err := s.checkUploadSize(r.ContentLength); err != nil {
		return err
	}
	if err := s.registry.Artifacts(r.PathValue("namespace")).PutBlob(r.Context(), r.PathValue("digest"), r.ContentLength, r.Body); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) postUpload(w http.ResponseWriter, r *http.Request) error {
	body, err := s.readListings(w, r)
	if err != nil {
		return err
	}
	listing, err := source.Decode(body)
	if err != nil {
		return err
	}
	if len(listing.Files) > s.env.Config.Limits.ModelFiles {
		return s.tooManyFiles()
	}
	if err := s.checkUploadSize(listing.Bytes()); err != nil {
		return err
	}
	if err := s.env.Store.NoteUpload(r.Context(), r.PathValue("namespace"), listing.Digest()); err != nil {
		return err
	}
	digest, err := s.registry.Artifacts(r.PathValue("namespace")).PutListing(r.Context(), listing)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, api.Upload{URI: upload.URI(digest)})
}
