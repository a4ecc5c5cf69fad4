package local

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/rs/zerolog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/slipway-ml/slipway/internal/config"
	"github.com/slipway-ml/slipway/pkg/events"
	"github.com/slipway-ml/slipway/services/deployer/target"
)

// answer is what the test's model server says about itself.
type answer struct {
	PID     int
	Port    string
	Args    []string
	Env     map[string]string
	Dir     string
	Note    string
	Weights string
	Body    string
}

// modelServer is the test binary as a model server. The files named in
// $CRASH_WHILE and $UNREADY_WHILE make it misbehave for as long as they exist.
func modelServer() {
	present := func(variable string) bool {
		_, err := os.Stat(os.Getenv(variable))
		return err == nil
	}
	text := func(file string) string {
		data, _ := os.ReadFile(file)
		return string(data)
	}
	fmt.Println("loading")
	if present("CRASH_WHILE") {
		fmt.Fprintln(os.Stderr, "cannot load the model")
		os.Exit(7)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		a := answer{
			PID: os.Getpid(), Port: os.Getenv("PORT"), Args: os.Args[1:], Env: envMap(os.Environ()), Dir: must(os.Getwd()),
			Note: text("note.txt"), Weights: text(os.Getenv("MODEL_DIR") + "/weights.txt"), Body: string(must(io.ReadAll(r.Body))),
		}
		_ = json.NewEncoder(w).Encode(a)
	})
	mux.HandleFunc("/ready", func(w http.ResponseWriter, _ *http.Request) {
		if present("UNREADY_WHILE") {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("/scribble", func(http.ResponseWriter, *http.Request) {
		must(0, os.WriteFile("note.txt", []byte("scribbled"), 0o644))
	})
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		must(0, control.EnableFullDuplex())
		for buffer := make([]byte, 64); ; {
			n, err := r.Body.Read(buffer)
			_, _ = w.Write(buffer[:n])
			if control.Flush() != nil || err != nil {
				return
			}
		}
	})
	mux.HandleFunc("/upgrade", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		must(0, err)
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, conn)
	})
	rpc, state := grpc.NewServer(), health.NewServer()
	state.SetServingStatus("loading", healthpb.HealthCheckResponse_NOT_SERVING)
	healthpb.RegisterHealthServer(rpc, state)
	mux.Handle("/grpc.health.v1.Health/", rpc)
	server := http.Server{Addr: "127.0.0.1:" + os.Getenv("PORT"), Handler: mux, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	panic(server.ListenAndServe())
}

// deployerInput is what a test sends to the deployer that it means to kill.
type deployerInput struct {
	Config config.Config
	Goal   target.Goal
}

// deployer is the test binary as a deployer. It prints the URL once the goal is reached.
func deployer() {
	var in deployerInput
	must(0, json.NewDecoder(os.Stdin).Decode(&in))
	t := New(in.Config, newClient(in.Config), zerolog.Nop())
	must(0, t.Start(context.Background(), func(events.Ref) {}))
	for range time.Tick(10 * time.Millisecond) {
		if report := must(t.Sync(context.Background(), in.Goal)); report.Ready {
			fmt.Println(report.URL)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
