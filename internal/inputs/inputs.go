// Package inputs reads what requests name, as far as the operator's settings
// allow and with only the credentials that are the request's to use.
package inputs

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/slipway-ml/slipway/internal/cluster"
	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/internal/credentials"
	"github.com/slipway-ml/slipway/internal/fault"
	"github.com/slipway-ml/slipway/internal/fetchjob"
	"github.com/slipway-ml/slipway/internal/netguard"
	"github.com/slipway-ml/slipway/internal/registry"
	"github.com/slipway-ml/slipway/internal/revision"
	"github.com/slipway-ml/slipway/internal/source"
	"github.com/slipway-ml/slipway/internal/source/builtin"
	"github.com/slipway-ml/slipway/internal/transfer"
	"github.com/slipway-ml/slipway/pkg/spec"
)

// Inputs is a process's access to registries and origins.
type Inputs struct {
	Registry *registry.Client
	// Cluster and Jobs are set only by [ForModels], on Kubernetes.
	Cluster *cluster.Cluster
	Jobs    *fetchjob.Runner

	cfg config.Config
	// origins is transport, held to policy.sourceHosts.
	transport, origins *http.Transport
}

// New makes no connection.
func New(cfg config.Config) (*Inputs, error) {
	guard, err := netguard.New(cfg.Sources.AllowAddresses)
	if err != nil {
		return nil, err
	}
	client, err := registry.New(cfg.Registry, guard)
	if err != nil {
		return nil, err
	}
	transport := guard.Transport()
	return &Inputs{
		Registry: client.Only(cfg.Policy.Registries), cfg: cfg, transport: transport, origins: netguard.Only(transport, cfg.Policy.SourceHosts.Admit),
	}, nil
}

// ForModels is [New] for a process that reads models, and so on Kubernetes their Secrets.
func ForModels(cfg config.Config) (*Inputs, error) {
	in, err := New(cfg)
	if err != nil || cfg.Target != config.TargetKubernetes {
		return in, err
	}
	if in.Cluster, err = cluster.Open(cfg.Kubernetes); err != nil {
		return nil, err
	}
	in.Jobs = fetchjob.New(in.Cluster, cfg)
	return in, nil
}

// Sources returns the sources of one namespace, which sees only its own uploads.
func (in *Inputs) Sources(namespace string, as source.Credentials) source.Set {
	set := builtin.New(builtin.Options{
		Transport: in.origins, Registries: in.transport, Credentials: as, FileRoots: in.cfg.Sources.FileRoots, MaxFiles: in.cfg.Limits.ModelFiles,
		Artifacts: in.Registry.Artifacts(namespace), Registry: in.Registry, Namespace: namespace,
	})
	if in.Cluster != nil {
		// Listed so that the error for an unknown scheme names them too.
		set["pvc"] = unread{}
		for scheme := range in.cfg.Kubernetes.Initializers {
			set[scheme] = unread{}
		}
	}
	return set
}

// Origin returns the source for one URI. On the local target it acts as the user who runs Slipway.
func (in *Inputs) Origin(ctx context.Context, namespace, uri string, access revision.Access) (source.Source, error) {
	as, err := in.credentials(ctx, namespace, access)
	if err != nil {
		return nil, err
	}
	return in.originAs(namespace, uri, as)
}

func (in *Inputs) originAs(namespace, uri string, as source.Credentials) (source.Source, error) {
	if _, err := credentials.IsRemote(uri, as); err != nil {
		return nil, err
	}
	native, as := credentials.Remote(uri, as)
	return aliased{Source: in.Sources(namespace, as), native: native}, nil
}

// ErrNeedsJob means that only a pod can read the origin, and no Job may be run.
var ErrNeedsJob = errors.New("only a Job with the ServiceAccount's identity can read it")

// PinOptions says how a pin may use the cluster.
type PinOptions struct {
	// Nonce makes a Job's pin a fresh one. Without it no Job is run.
	Nonce  string
	Output fetchjob.Output
}

// PinModel finds a model's credentials and pins its files at uri.
func (in *Inputs) PinModel(ctx context.Context, rev *revision.Revision, m spec.Model, uri string, o PinOptions) (transfer.Request, revision.Access, error) {
	namespace, account := rev.Ref.Namespace, rev.Document.Spec.ServiceAccountName
	access, err := in.Access(ctx, namespace, account, m.Secret, uri)
	if err != nil {
		return transfer.Request{}, access, err
	}
	if !access.Identity {
		src, err := in.Origin(ctx, namespace, uri, access)
		if err != nil {
			return transfer.Request{}, access, err
		}
		req, err := Resolve(ctx, src, m, uri)
		if !in.mayHaveIdentity(err, account, uri, access) {
			return req, access, err
		}
		access.Identity = true
	}
	listing, err := in.pinByJob(ctx, rev, m, uri, access, o)
	if err != nil {
		return transfer.Request{}, access, err
	}
	return Transfer(m, uri, listing), access, nil
}

// aliased reads one URI under the name that its source knows, which differs for an rclone remote.
type aliased struct {
	source.Source
	native string
}

func (a aliased) Resolve(ctx context.Context, _ string) (source.Listing, error) {
	return a.Source.Resolve(ctx, a.native)
}

func (a aliased) Open(ctx context.Context, _ string, file source.File, offset, length int64) (io.ReadCloser, error) {
	return a.Source.Open(ctx, a.native, file, offset, length)
}

// unread stands for a scheme whose files go to pods unseen. Only an outside result can bring one here.
type unread struct{}

func (unread) Resolve(_ context.Context, uri string) (source.Listing, error) {
	return source.Listing{}, fault.Permanent(fault.Unsupported, "%s cannot be checked, so only a document's own uri may name it", source.Redact(uri))
}

func (u unread) Open(ctx context.Context, uri string, _ source.File, _, _ int64) (io.ReadCloser, error) {
	_, err := u.Resolve(ctx, uri)
	return nil, err
}
