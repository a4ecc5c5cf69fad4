//go:build e2e && linux

package faults

import (
	"net"
	"sync"
	"testing"
)

// network carries all connections among the servers, and from the stages to them.
// A partition holds bytes back and delivers them once it heals, as TCP does.
type network struct {
	t testing.TB

	mu     sync.Mutex
	healed *sync.Cond
	cuts   map[[2]string]int
}

func newNetwork(t testing.TB) *network {
	n := &network{t: t, cuts: map[[2]string]int{}}
	n.healed = sync.NewCond(&n.mu)
	return n
}

// cut parts one party from others, in both directions.
func (n *network) cut(party string, others ...string) (heal func()) {
	change := func(by int) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, other := range others {
			n.cuts[[2]string{party, other}] += by
			n.cuts[[2]string{other, party}] += by
		}
		n.healed.Broadcast()
	}
	change(1)
	return func() { change(-1) }
}

func (n *network) await(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for n.cuts[[2]string{from, to}] > 0 {
		n.healed.Wait()
	}
}

// link returns the address at which one party reaches another.
func (n *network) link(from, to, address string) string {
	return n.listen(func(client net.Conn) { n.carry(client, nil, from, to, address) })
}

// relay is a link for any party, which is known by the first bytes that it sends.
func (n *network) relay(to, address string, whose func(first []byte) string) string {
	return n.listen(func(client net.Conn) {
		first := make([]byte, 4096)
		size, _ := client.Read(first) // carry meets the error again
		n.carry(client, first[:size], whose(first[:size]), to, address)
	})
}

func (n *network) listen(serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.t.Cleanup(func() { _ = listener.Close() })
	go accept(listener, serve)
	return listener.Addr().String()
}

// accept serves each connection and then closes it, until the listener is closed.
func accept(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

func (n *network) carry(client net.Conn, first []byte, from, to, address string) {
	n.await(from, to)
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	if _, err := server.Write(first); err != nil {
		return
	}
	pass := func(in, out net.Conn) {
		defer out.Close()
		for buffer := make([]byte, 32<<10); ; {
			size, err := in.Read(buffer)
			n.await(from, to)
			if _, failed := out.Write(buffer[:size]); err != nil || failed != nil {
				return
			}
		}
	}
	go pass(server, client)
	pass(client, server)
}
