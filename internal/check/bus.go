package check

import (
	"context"
	"errors"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/slipway-ml/slipway/internal/bus"
	"github.com/slipway-ml/slipway/pkg/events"
)

// envelopeBytes is room for the attributes and headers around a document.
const envelopeBytes = 4 << 10

var noStream = skipped("the stream cannot be read")

func bytesOf(n int64) string { return humanize.IBytes(uint64(n)) }

func busServer(ctx context.Context, s *site) finding {
	b, err := s.bus()
	var server bus.Server
	if err == nil {
		server, err = b.Server(ctx)
	}
	if err != nil {
		return failed("%v", err).fix("check that NATS runs and that the network lets this process reach it, and the settings under nats")
	}
	if need := int64(s.Limits.DocumentBytes) + envelopeBytes; server.MaxPayload < need {
		return failed("the max_payload of NATS is %d bytes, too little for a document of limits.documentBytes (%d)", server.MaxPayload, s.Limits.DocumentBytes).
			fix("raise max_payload to at least %d, or lower limits.documentBytes", need)
	}
	return ok("NATS %s answers, and takes messages of %s", server.Version, bytesOf(server.MaxPayload))
}

func busStream(ctx context.Context, s *site) finding {
	b, err := s.bus()
	if err != nil {
		return noBus
	}
	info, err := b.StreamInfo(ctx)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return failed("there is no stream %s", events.Stream).fix("start any of the four processes, which makes it; if one runs, its log says why it cannot")
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, nats.ErrNoResponders):
		return failed("NATS has no JetStream for this user").fix("start it with --jetstream, and enable that for the user's account")
	case err != nil:
		return failed("the stream %s cannot be read: %v", events.Stream, err).fix("bring up a majority of the NATS servers, and let this user call $JS.API.>")
	}
	if err := b.RoundTrip(ctx); err != nil {
		return failed("an event cannot be stored in %s and read back: %v", events.Stream, err).
			fix("check that JetStream has room, that the stream's subjects are %s, and that this user may publish there", bus.AllEvents)
	}
	if info.Config.Storage != jetstream.FileStorage {
		return warning("the stream %s is kept in memory, so a restart of NATS loses its history", events.Stream).fix("delete it; Slipway makes it anew, on disk")
	}
	return ok("%s stored an event and gave it back; it holds %d, in %s", events.Stream, info.State.Msgs, bytesOf(int64(info.State.Bytes)))
}

func busReplicas(ctx context.Context, s *site) finding {
	b, err := s.bus()
	if err != nil {
		return noBus
	}
	info, err := b.StreamInfo(ctx)
	if err != nil {
		return noStream
	}
	copies := info.Config.Replicas
	if copies != s.NATS.Replicas {
		return failed("nats.replicas is %d, and the stream has %d", s.NATS.Replicas, copies).
			fix("run at least that many NATS servers in a cluster, and restart a process; or correct nats.replicas")
	}
	if info.Cluster != nil {
		// The stream's setting changes before its copies do.
		if made := 1 + len(info.Cluster.Replicas); made < copies {
			return warning("only %d of the stream's %d copies are made", made, copies).fix("if that lasts, look at the log of NATS")
		}
		for _, peer := range info.Cluster.Replicas {
			if peer.Offline || !peer.Current {
				return warning("the stream's copy on %s is offline or behind", peer.Name).fix("bring that server back before another fails")
			}
		}
	}
	if server, _ := b.Server(ctx); server.Clustered && copies == 1 {
		return warning("NATS is a cluster, but the stream has one copy, so work stops with that one server").fix("set nats.replicas to 3")
	}
	return ok("the stream has as many current copies as nats.replicas asks: %d", copies)
}

func busConsumers(ctx context.Context, s *site) finding {
	b, err := s.bus()
	if err != nil {
		return noBus
	}
	if b.Ping(ctx) != nil {
		return noStream
	}
	var missing []string
	queued := 0
	for _, stage := range events.Stages() {
		backlog, err := b.Backlog(ctx, stage)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			missing = append(missing, string(stage))
		} else if err != nil {
			return failed("the consumer of the stage %s cannot be read: %v", stage, err).fix("look at the log of NATS, and let this user call $JS.API.>")
		}
		queued += backlog.Messages
	}
	if len(missing) > 0 {
		return failed("there is no consumer for %s", strings.Join(missing, " or ")).fix("start the stage's process, which makes it; if that runs, its log says why it cannot")
	}
	return ok("each stage has its consumer; messages in hand or queued: %d", queued)
}
