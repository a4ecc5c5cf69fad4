package split

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	lookupTimeout = 2 * time.Second
	// shunTime is how long an address that took no connection is tried last. DNS may name a pod for a while after it is gone.
	shunTime = 5 * time.Second
)

// side is the stable replicas or the canary's: the addresses of a headless Service, or one ClusterIP.
type side struct {
	host, port string
	lookup     func(ctx context.Context, host string) ([]string, error)

	mu        sync.Mutex
	addresses []string
	shunned   map[string]time.Time
	turn      int
}

func newSide(address string) (*side, error) {
	host, port, err := net.SplitHostPort(address)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number < 1 || number > 65535 {
		return nil, fmt.Errorf("%q is not HOST:PORT", address)
	}
	return &side{host: host, port: port, lookup: net.DefaultResolver.LookupHost, shunned: map[string]time.Time{}}, nil
}

// refresh keeps the addresses that it has if DNS fails. A name that is not found has no ready replica.
func (s *side) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	hosts, err := s.lookup(ctx, s.host)
	if failure, ok := errors.AsType[*net.DNSError](err); err != nil && (!ok || !failure.IsNotFound) {
		return
	}
	var addresses []string
	for _, host := range slices.Sorted(slices.Values(hosts)) {
		addresses = append(addresses, net.JoinHostPort(host, s.port))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses = addresses
	for address, since := range s.shunned {
		if time.Since(since) > shunTime {
			delete(s.shunned, address)
		}
	}
}

// candidates returns every address, in the order in which one request is to try them.
func (s *side) candidates() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var good, bad []string
	for _, address := range s.addresses {
		if _, shunned := s.shunned[address]; shunned {
			bad = append(bad, address)
		} else {
			good = append(good, address)
		}
	}
	s.turn++
	first := s.turn % max(len(good), 1)
	return slices.Concat(good[first:], good[:first], bad)
}

func (s *side) shun(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shunned[address] = time.Now()
}
