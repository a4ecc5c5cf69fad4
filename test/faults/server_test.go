//go:build e2e && linux

package faults

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/slipway-ml/slipway/test/rig"
)

// serverVariable has this program be a NATS or etcd server, of the version in go.mod, so that each is a process that can be killed.
const serverVariable = "FAULTS_SERVER"

// runServer never returns.
func runServer(kind, configFile string) {
	if kind == "etcd" {
		log.Fatal(<-must(embed.StartEtcd(must(embed.ConfigFromFile(configFile)))).Err())
	}
	s := must(server.NewServer(must(server.ProcessConfigFile(configFile))))
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
	os.Exit(1)
}

// member is one server of a cluster.
type member struct {
	*node
	// client and peer are where it listens. Only the run itself goes there by no relay.
	client, peer string
	disk         disk
}

func (s *site) newMembers(kind string) (members []*member) {
	for i := range s.size {
		name := fmt.Sprint(kind, "-", i)
		members = append(members, &member{node: &node{site: s, name: name}, client: s.address(), peer: s.address(), disk: s.newDisk(name)})
	}
	return members
}

func (s *site) startMember(m *member, kind, config string) {
	file := rig.WriteFile(s.t, filepath.Join(s.dir, m.name+".conf"), config)
	m.supervise(func() *exec.Cmd {
		cmd := exec.Command(must(os.Executable()), file)
		cmd.Env = append(rig.Environ(), serverVariable+"="+kind)
		return cmd
	})
}

// startEtcd has one relay before each member, since a member has one address for all its peers. Their requests say who they are.
func (s *site) startEtcd() {
	s.etcd = s.newMembers("etcd")
	urls, initial := map[string]string{}, []string{}
	for _, m := range s.etcd {
		urls[m.name] = "http://" + s.network.relay(m.name, m.peer, func(first []byte) string { return s.peerOf(first) })
		initial = append(initial, m.name+"="+urls[m.name])
	}
	s.peerURLs = urls
	for _, m := range s.etcd {
		s.startMember(m, "etcd", fmt.Sprintf(`{name: %s, data-dir: %q, log-level: warn, enable-grpc-gateway: false,
listen-client-urls: "http://%[3]s", advertise-client-urls: "http://%[3]s", listen-peer-urls: "http://%s",
initial-advertise-peer-urls: %q, initial-cluster: %q}`, m.name, m.disk.dir+"/data", m.client, m.peer, urls[m.name], strings.Join(initial, ",")))
	}
}

func (s *site) peerOf(request []byte) string {
	for name, url := range s.peerURLs {
		if strings.Contains(strings.ToLower(string(request)), "x-peerurls: "+url+"\r") {
			return name
		}
	}
	return ""
}

// startNATS advertises an address at which nothing listens, so that no server or client finds a way round the relays.
func (s *site) startNATS() {
	s.nats = s.newMembers("nats")
	nowhere := s.address()
	for _, m := range s.nats {
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nauthorization {token: %q}\njetstream {store_dir: %q, sync_interval: always, max_file_store: 1GB}\n",
			m.name, m.client, secrets[natsToken], m.disk.dir)
		var routes []string
		for _, other := range s.nats {
			if other != m {
				routes = append(routes, fmt.Sprintf(`"nats://%s"`, s.network.link(m.name, other.name, other.peer)))
			}
		}
		if len(routes) > 0 {
			config += fmt.Sprintf("cluster {name: faults, listen: %q, advertise: %q, no_advertise: true, routes: [%s]}\n", m.peer, nowhere, strings.Join(routes, ","))
		}
		s.startMember(m, "nats", config)
	}
}
