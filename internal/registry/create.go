package registry

import (
	"context"
	"net/http"
	"sync"

	"github.com/slipway-ml/slipway/internal/fault"
)

// creator makes repositories before their first write. It cannot wait for a
// refusal, since ECR may answer a write to a missing one by hanging up.
type creator struct {
	ensure func(ctx context.Context, path string) error
	// made holds a *creation for each path.
	made sync.Map
}

type creation struct {
	turn chan struct{}
	done bool
}

func (c *creator) create(ctx context.Context, path string) error {
	entry, _ := c.made.LoadOrStore(path, &creation{turn: make(chan struct{}, 1)})
	one := entry.(*creation)
	select {
	case one.turn <- struct{}{}:
		defer func() { <-one.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if one.done {
		return nil
	}
	err := c.ensure(ctx, path)
	one.done = err == nil
	return err
}

// Prepare readies a repository for a push by an outside engine or a Job. In the platform's ECR
// it creates the repository, or fails if that is missing and may not be. Elsewhere it does nothing.
func (c *Client) Prepare(ctx context.Context, repositoryName string) error {
	repo, err := c.writable(repositoryName)
	switch {
	case err != nil, !repo.mustExist():
		return err
	case repo.creator != nil:
		// Asked anew, since nothing would tell this client of the push's failure.
		return repo.creator.ensure(ctx, repo.name.RepositoryStr())
	}
	// Only a write tells, since ECR can be set to create repositories at their first push.
	started, err := repo.call(ctx, request{method: http.MethodPost, path: "blobs/uploads/", write: true}, http.StatusAccepted)
	if err == nil && started.location != "" {
		repo.abandon(ctx, started.location)
	}
	return err
}

func (r repository) mustExist() bool { return r.own && r.cloudIdentity().needsRepositories() }

// explainAbsence words a failed write that a missing repository would explain.
func (r repository) explainAbsence(failure *fault.Error, hungUp bool) *fault.Error {
	const advice = "create it in ECR, or have the operator set registry.createRepositories"
	switch missing := failure.Reason == fault.ImageNotFound; {
	case !r.mustExist(), !missing && !hungUp:
		return failure
	case r.creator != nil:
		// It was deleted since, and the next try makes it again.
		r.creator.made.Delete(r.name.RepositoryStr())
		return fault.Transient(r.outage, "%s", failure.Error())
	case missing:
		return fault.Permanent(fault.ImageNotFound, "the repository %s does not exist: %s", r.name, advice)
	}
	return fault.Transient(r.outage, "%s; if the repository %s does not exist, %s", failure.Error(), r.name, advice)
}
