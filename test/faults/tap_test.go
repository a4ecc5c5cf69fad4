//go:build e2e && linux

package faults

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway-ml/slipway/pkg/events"
)

// tap lies between one worker and its servers, and knows each step of the stage loop by the write that it makes.
// So the program under test is the one that ships, with no hooks in it.
type tap struct {
	site   *site
	stage  events.Stage
	worker *node
	trap   atomic.Pointer[trap]
}

// trap kills the worker at one step of its work for a namespace.
type trap struct {
	namespace, step string
	// after lets the step's write through first. Its answer never arrives.
	after  bool
	sprung atomic.Bool

	mu    sync.Mutex
	steps []string
	// own holds the outbox keys and the reply subjects that belong to the namespace.
	own map[string]bool
}

// take notes a step, and does it, unless the worker is to die first. It reports whether the worker lives on.
func (tp *tap) take(name func(*trap) string, do func()) (alive bool) {
	tr, springs := tp.trap.Load(), false
	if tr != nil {
		tr.mu.Lock()
		if step := name(tr); step != "" && !slices.Contains(tr.steps, step) {
			tr.steps, springs = append(tr.steps, step), step == tr.step
		}
		tr.mu.Unlock()
	}
	if !springs {
		do()
		return true
	}
	// Stopped first, so that nothing else of it goes on while the write is made.
	tp.worker.signal(syscall.SIGSTOP)
	if tr.after {
		do()
	}
	kill(tp.worker)()
	tr.sprung.Store(true)
	return false
}

func (tp *tap) toEtcd(_ string, to *member) string {
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &h2c}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: to.client})
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport = roundTripper(func(r *http.Request) (response *http.Response, err error) {
		if r.URL.Path != "/etcdserverpb.KV/Txn" {
			return transport.RoundTrip(r)
		}
		body, err := io.ReadAll(r.Body)
		var txn etcdserverpb.TxnRequest
		const frameHeader = 5
		if err != nil || len(body) < frameHeader || proto.Unmarshal(body[frameHeader:], &txn) != nil {
			return nil, io.ErrUnexpectedEOF
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		//nolint:bodyclose // the proxy closes it, or the dead worker's context does
		if !tp.take(func(tr *trap) string { return tr.ofTxn(tp.stage, &txn) }, func() { response, err = transport.RoundTrip(r) }) {
			return nil, net.ErrClosed
		}
		return response, err
	})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: proxy, Protocols: &h2c, ReadHeaderTimeout: time.Minute, ErrorLog: proxy.ErrorLog}
	go server.Serve(listener) //nolint:errcheck // it returns only when closed
	tp.site.t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// ofTxn names a transaction by its keys. One that fits no step is named by them, so that a new step cannot go untested.
func (tr *trap) ofTxn(stage events.Stage, txn *etcdserverpb.TxnRequest) string {
	var writes []string
	ours := false
	for _, op := range txn.Success {
		verb, key := "put ", string(op.GetRequestPut().GetKey())
		if key == "" {
			verb, key = "delete ", string(op.GetRequestDeleteRange().GetKey())
		}
		if bytes.Contains(op.GetRequestPut().GetValue(), []byte("slipway."+tr.namespace+".")) {
			tr.own[key] = true
		}
		ours = ours || tr.own[key] || strings.Contains(key, "/"+tr.namespace+"/")
		writes = append(writes, verb+strings.TrimPrefix(key, prefix))
	}
	if !ours {
		return ""
	}
	for _, step := range [][2]string{
		{"put vouchers/", "vouch"}, {"put claims/" + string(stage), "claim"}, {"delete tasks/" + string(stage), "commit"},
		{"delete vouchers/", "record"}, {"put receipts/plan/", "report the outcome"}, {"delete outbox/", "clear the outbox"},
		{"put images/", "remember the image"},
		// These come only if the work is slow, or its owner has died before.
		{"put tasks/", ""}, {"put claims/owners/", ""}, {"put logs/", ""},
	} {
		if slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, step[0]) }) {
			return step[1]
		}
	}
	return strings.Join(writes, ", ")
}

func (tp *tap) toNATS(_ string, to *member) string {
	return tp.site.network.listen(func(worker net.Conn) {
		server, err := net.Dial("tcp", to.client)
		if err != nil {
			return
		}
		defer server.Close()
		go tp.pass(server, worker)
		tp.pass(worker, server)
	})
}

// pass carries NATS's protocol one way, a whole operation at a time.
func (tp *tap) pass(in, out net.Conn) {
	defer out.Close()
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadString('\n')
		words := strings.Fields(line)
		if err != nil || len(words) == 0 {
			return
		}
		var payload []byte
		if slices.Contains([]string{"PUB", "HPUB", "MSG", "HMSG"}, words[0]) {
			payload = make([]byte, must(strconv.Atoi(words[len(words)-1]))+len("\r\n"))
			if _, err := io.ReadFull(lines, payload); err != nil {
				return
			}
		}
		if !tp.take(func(tr *trap) string { return tr.ofOperation(words, string(payload)) }, func() { _, err = out.Write(append([]byte(line), payload...)) }) || err != nil {
			return
		}
	}
}

func (tr *trap) ofOperation(words []string, payload string) string {
	if len(words) < 3 {
		return ""
	}
	ref, name, _ := events.ParseSubject(words[1])
	switch publishes := strings.HasSuffix(words[0], "PUB"); {
	case ref.Namespace == tr.namespace && publishes:
		return "publish " + string(name)
	case ref.Namespace == tr.namespace && !slices.Contains(tr.steps, "commit"):
		tr.own[words[3]] = true // a delivery, and where its ack will go
	case publishes && tr.own[words[1]] && strings.HasPrefix(payload, "+ACK") && slices.Contains(tr.steps, "commit"):
		return "ack"
	}
	return ""
}
