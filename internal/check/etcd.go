package check

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/slipway-ml/slipway/internal/state"
)

const (
	// etcdPatience is short, since etcd's client waits for a server that is down until its time is up.
	etcdPatience = 5 * time.Second
	defaultQuota = 2 << 30

	reachEtcd = "check that a majority of etcd's members run and that the network lets this process reach them, and the settings under etcd"
	makeRoom  = "compact and defragment etcd, or raise its --quota-backend-bytes"
	disarm    = makeRoom + "; then run `etcdctl alarm disarm`"
)

func etcdRoundTrip(ctx context.Context, s *site) finding {
	store, err := s.store()
	if err != nil {
		return failed("%v", err).fix(reachEtcd)
	}
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	switch err := store.RoundTrip(ctx); {
	case err == nil:
		return ok("wrote a key under a lease, read it and removed it")
	case ctx.Err() != nil:
		return failed("etcd does not answer").fix(reachEtcd)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return failed("etcd is full, and takes no writes").fix(disarm)
	case errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty):
		return failed("etcd does not let this process %v", err).fix("set etcd.username to a user whose role has readwrite on the prefix %s", s.Etcd.Prefix)
	default:
		return failed("etcd failed to %v", err).fix(reachEtcd)
	}
}

func etcdMembers(ctx context.Context, s *site) finding {
	store, err := s.store()
	if err != nil {
		return skipped("etcd cannot be used")
	}
	ctx, cancel := context.WithTimeout(ctx, etcdPatience)
	defer cancel()
	members, failures := make([]state.Member, len(s.Etcd.Endpoints)), make([]error, len(s.Etcd.Endpoints))
	var asking sync.WaitGroup
	for i, endpoint := range s.Etcd.Endpoints {
		asking.Go(func() { members[i], failures[i] = store.Member(ctx, endpoint) })
	}
	asking.Wait()

	var findings []finding
	var silent []string
	for i, endpoint := range s.Etcd.Endpoints {
		switch err := failures[i]; {
		case errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, rpctypes.ErrUserEmpty):
			return skipped("this user may not ask etcd for its status")
		case err != nil:
			silent = append(silent, endpoint)
		default:
			findings = append(findings, judgeMember(endpoint, members[i]))
		}
	}
	if len(findings) == 0 {
		return skipped("no member answers")
	}
	if len(silent) > 0 {
		findings = append(findings, warning("there is no answer from %s", strings.Join(silent, " or ")).fix("bring it back before another fails, or correct etcd.endpoints"))
	}
	return worst(findings...)
}

func judgeMember(endpoint string, m state.Member) finding {
	quota, problems := cmp.Or(max(m.Quota, 0), defaultQuota), strings.Join(strings.Fields(strings.Join(m.Problems, ", ")), " ")
	switch {
	case strings.Contains(problems, "NOSPACE"):
		return failed("etcd has raised the alarm NOSPACE: %s holds %s of its quota of %s", endpoint, bytesOf(m.Bytes), bytesOf(quota)).fix(disarm)
	case problems != "":
		return failed("%s reports: %s", endpoint, problems).fix("look at etcd's log; with no leader, bring up a majority, and after CORRUPT, replace the member")
	case m.Bytes > quota/5*4:
		return warning("%s holds %s of its quota of %s", endpoint, bytesOf(m.Bytes), bytesOf(quota)).fix(makeRoom)
	}
	return ok("every endpoint answers, with no alarm; the database holds %s of %s", bytesOf(m.Bytes), bytesOf(quota))
}
