// Command replica is the server that fault runs deploy. It answers with what it finds that it runs,
// and holds a connection to the run's witness for as long as it lives.
//
// It does without net/http, which would make every build three times the size.
package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	flaw := os.Getenv("FLAW")
	if flaw == "crashing" {
		log.Fatal("this revision crashes")
	}
	weights := must(os.ReadFile(filepath.Join(os.Getenv("MODEL_DIR"), "weights.bin")))
	self := fmt.Sprintf(`{"Service": %q, "Code": %q, "Weights": "sha256:%x", "Mark": %q}`+"\n",
		os.Getenv("SERVICE"), must(os.ReadFile(os.Args[1])),
		sha256.Sum256(fmt.Appendf(nil, "%x  weights.bin\n", sha256.Sum256(weights))), os.Getenv("MARK"))

	var ready atomic.Bool
	listener := must(net.Listen("tcp", ":"+os.Getenv("PORT")))
	go func() {
		for {
			go answer(must(listener.Accept()), self, &ready)
		}
	}()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	if flaw != "never-ready" {
		// A model takes time to load, in which a Ready would be false.
		time.AfterFunc(rand.N(500*time.Millisecond), func() { attend(self, &ready) })
	}
	<-stop
}

// attend becomes ready once the witness knows, and ends the program if the witness goes.
func attend(self string, ready *atomic.Bool) {
	witness := must(net.Dial("tcp", os.Getenv("WITNESS")))
	must(witness.Write([]byte(self)))
	must(witness.Read(make([]byte, 1)))
	ready.Store(true)
	must(witness.Read(make([]byte, 1)))
}

func answer(conn net.Conn, self string, ready *atomic.Bool) {
	defer conn.Close()
	lines, status := bufio.NewScanner(conn), "200 OK"
	for lines.Scan() && lines.Text() != "" {
		if strings.HasPrefix(lines.Text(), "GET /ready") && !ready.Load() {
			status = "503 Loading"
		}
	}
	fmt.Fprintf(conn, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", status, len(self), self)
}
