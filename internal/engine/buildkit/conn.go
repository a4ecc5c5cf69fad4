package buildkit

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/moby/buildkit/client"
	gateway "github.com/moby/buildkit/frontend/gateway/pb"
	"github.com/moby/buildkit/solver/errdefs"
	"github.com/moby/buildkit/util/grpcerrors"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/slipway-ml/slipway/internal/engine/steps"
	"github.com/slipway-ml/slipway/internal/fault"
)

const answerTimeout = 20 * time.Second

// Conn is a connection to a daemon.
type Conn struct {
	client  *client.Client
	address string
}

// Dial returns once the daemon at tcp://HOST:PORT or unix://PATH has answered. secure may be nil.
func Dial(ctx context.Context, address string, secure *tls.Config) (*Conn, error) {
	network, target, _ := strings.Cut(address, "://")
	// Unlike gRPC's own, this dialer notices within minutes that the daemon's node is gone.
	options := []client.ClientOpt{client.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, target)
	})}
	if secure != nil {
		options = append(options, client.WithGRPCDialOption(grpc.WithTransportCredentials(credentials.NewTLS(secure))))
	}
	inner, err := client.New(ctx, address, options...)
	if err != nil {
		return nil, fault.Permanent(fault.EngineUnavailable, "%s is not the address of a BuildKit daemon: %w; correct build.daemon.address", address, err)
	}
	c := &Conn{client: inner, address: address}
	if err := c.ping(ctx); err != nil {
		_ = c.Close()
		return nil, fault.Transient(fault.EngineUnavailable,
			"the BuildKit daemon at %s does not answer: %w; check that it runs, and build.daemon.address and build.daemon.tls", address, err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Conn) Close() error { return c.client.Close() }

func (c *Conn) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := c.client.ListWorkers(ctx)
	return err
}

func (c *Conn) classify(ctx context.Context, r steps.Recipe, log *log, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	said := log.mask.Clean(strings.TrimPrefix(err.Error(), "failed to solve: "))
	// A daemon that is stopped kills its steps, which then look as if they had failed.
	if code := grpcerrors.Code(err); code == codes.Unavailable || code == codes.Canceled || strings.Contains(said, "no active session") || c.ping(ctx) != nil {
		return fault.Transient(fault.EngineUnavailable, "the BuildKit daemon at %s went away during the build: %s", c.address, said)
	}
	var step string
	for _, source := range errdefs.Sources(err) {
		if ranges := source.GetRanges(); len(ranges) > 0 && string(source.GetInfo().GetData()) == r.Dockerfile {
			step = r.Step(int(ranges[0].GetStart().GetLine()), int(ranges[len(ranges)-1].GetEnd().GetLine()))
		}
	}
	if exit, ok := errors.AsType[*gateway.ExitError](err); ok {
		failed := &steps.StepError{Step: step, ExitCode: int(exit.ExitCode)}
		if step == "" {
			failed.Step = r.Step(0, 0)
		}
		if vertex, ok := errors.AsType[*errdefs.VertexError](err); ok {
			failed.Tail = log.tail(vertex.GetDigest())
		}
		return fault.Permanent(fault.BuildFailed, "%w", failed)
	}
	if strings.Contains(said, "denied by policy") {
		return denial(r, said)
	}
	return r.Failure(step, said)
}
