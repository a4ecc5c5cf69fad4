package proc_test

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-ml/slipway/internal/proc"
	"github.com/slipway-ml/slipway/internal/testkit"
)

// TestMain lets the test binary play the processes. Each that lives on prints
// an address, which answers for as long as it does.
func TestMain(m *testing.M) {
	switch role := os.Getenv("ROLE"); role {
	case "":
		m.Run()
		return
	case "echo":
		fmt.Println(strings.Join(os.Args[1:], "|"))
		fmt.Fprint(os.Stderr, strings.Join(os.Environ(), "|"))
		os.Exit(3)
	case "owner":
		c := command(os.Args[1])
		c.Output = func(line string) { fmt.Println(line) }
		must(proc.Start(c))
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		startGrandchild()
	case "escaping":
		must(syscall.Setsid())
		startGrandchild()
	case "parent":
		startGrandchild()
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	for {
		must(listener.Accept()).Close()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func command(role string, args ...string) proc.Command {
	return proc.Command{Path: must(os.Executable()), Args: append([]string{"child"}, args...), Env: []string{"ROLE=" + role}}
}

func startGrandchild() {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stdout = []string{"ROLE=leaf"}, os.Stdout
	must(0, cmd.Start())
}

func wantDead(t *testing.T, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			t.Fatalf("a child printed %q, not its address", address)
		}
		testkit.Eventually(t, "the process at "+address+" to die", func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return nil
			}
			conn.Close()
			return errors.New("it answers")
		})
	}
}

func TestOutputAndStatus(t *testing.T) {
	var lines []string
	c := command("echo", "$(id); x", "'")
	c.Output = func(line string) { lines = append(lines, line) }
	if got := must(proc.Start(c)).Status(); got != "exit status 3" {
		t.Errorf("status = %q", got)
	}
	if want := []string{"$(id); x|'", "ROLE=echo"}; !slices.Equal(lines, want) {
		t.Errorf("output = %q, want %q", lines, want)
	}
}

func TestMissingProgram(t *testing.T) {
	_, err := proc.Start(proc.Command{Path: t.TempDir() + "/absent", Args: []string{"absent"}})
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("err = %v", err)
	}
}

func TestGroupEndsWithTheChild(t *testing.T) {
	crash := func(p *proc.Process) { must(0, syscall.Kill(p.PID(), syscall.SIGKILL)) }
	for _, c := range []struct {
		name, role, status string
		end                func(*proc.Process)
	}{
		{"stopped", "parent", "signal: terminated", func(p *proc.Process) { p.Stop(time.Hour) }},
		{"ignores SIGTERM", "stubborn", "signal: killed", func(p *proc.Process) { p.Stop(10 * time.Millisecond) }},
		{"crashes", "parent", "signal: killed", crash},
		{"crashes in a session of its own", "escaping", "signal: killed", crash},
	} {
		t.Run(c.name, func(t *testing.T) {
			lines := make(chan string, 100)
			cmd := command(c.role)
			cmd.Output = func(line string) { lines <- line }
			p := must(proc.Start(cmd))
			addresses := []string{<-lines, <-lines}
			c.end(p)
			if got := p.Status(); got != c.status {
				t.Errorf("status = %q, want %q", got, c.status)
			}
			wantDead(t, addresses...)
		})
	}
}

func TestNoOrphanWhenTheOwnerIsKilled(t *testing.T) {
	for _, role := range []string{"stubborn", "escaping"} {
		t.Run(role, func(t *testing.T) {
			owner := exec.CommandContext(t.Context(), must(os.Executable()), role)
			owner.Env = []string{"ROLE=owner"}
			lines := bufio.NewScanner(must(owner.StdoutPipe()))
			must(0, owner.Start())
			var addresses []string
			for len(addresses) < 3 && lines.Scan() {
				addresses = append(addresses, lines.Text())
			}
			if len(addresses) != 3 {
				t.Fatalf("started %q, want the owner, its child and its grandchild", addresses)
			}
			must(0, owner.Process.Kill())
			_ = owner.Wait()
			wantDead(t, addresses...)
		})
	}
}
