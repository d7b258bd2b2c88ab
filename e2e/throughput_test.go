package e2e

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

const (
	dataNetwork = "10.6.0.2"
	firstUE     = "10.60.0.1"
)

func (u *user) in(node string, command ...string) string {
	u.t.Helper()
	return u.pq5g(0, append([]string{"exec", node, "--"}, command...)...).stdout.String()
}

// holdSessions leaves a gNB running, whose UEs have TUN devices.
func (u *user) holdSessions(count int, more string) *job {
	u.t.Helper()
	gnb := start(u.t, u.command("exec", "gnb", "--", "bash", "-c", "echo $$ >/run/gnb.pid; sed '"+more+"' /etc/pq5g/node.json >/run/gnb.json; "+
		"exec pq5g emulate gnb --config /run/gnb.json --tun --procedures register,session,hold,deregister --concurrency 1 --count "+strconv.Itoa(count)))
	gnb.await("holding")
	return gnb
}

func (u *user) endSessions(gnb *job) {
	u.t.Helper()
	u.in("gnb", "bash", "-c", "kill -INT $(</run/gnb.pid)")
	gnb.exits(0)
}

// serveIperf starts iperf3 in a node, perhaps through another command.
func (u *user) serveIperf(node string, through ...string) {
	u.t.Helper()
	server := start(u.t, u.command(slices.Concat([]string{"exec", node, "--"}, through, []string{"bash", "-c", "exec iperf3 --server --forceflush >&2"})...))
	server.await("listening")
	u.t.Cleanup(func() {
		_ = server.cmd.Process.Kill()
		_ = server.cmd.Wait()
	})
}

type received struct {
	Bytes         float64
	BitsPerSecond float64 `json:"bits_per_second"`
}

// iperf runs a client in the gNB's node.
func (u *user) iperf(command ...string) received {
	u.t.Helper()
	sum := parse[struct {
		End struct {
			Sum received `json:"sum_received"`
		}
	}](u.t, u.in("gnb", append(command, "--json")...)).End.Sum
	if sum.Bytes == 0 {
		u.t.Fatalf("%v moved nothing", command)
	}
	return sum
}

func TestProgramsRunOverUEs(t *testing.T) {
	u := newUser(t)
	u.pq5g(0, "up", "qore-ipsec", "--set", "ues.count=2", "--set", "captures=false")
	routing := func() string { return u.in("gnb", "bash", "-c", "ip rule; ip route show table all; ip netns") }
	before := routing()
	u.serveIperf("dn")
	gnb := u.holdSessions(2, "")
	u.in("gnb", "ping", "-c1", "-W30", "-I", "pq5gue1", dataNetwork)
	u.iperf("iperf3", "--client", dataNetwork, "--bind", firstUE, "--bytes", "2M", "--reverse")
	u.endSessions(gnb)

	gnb = u.holdSessions(2, `s/"gnb": *{/&"tun_namespaces": true,/`)
	inUE := func(n string) []string { return []string{"ip", "netns", "exec", "imsi-00101000000000" + n + "-1"} }
	second := strings.Fields(u.in("gnb", append(inUE("2"), "ip", "-brief", "-4", "address", "show", "scope", "global")...))[2]
	second, _, _ = strings.Cut(second, "/")
	contains(t, u.in("gnb", append(inUE("1"), "ping", "-c1", "-W30", second)...), "ttl=63") // the UPF's hop
	u.serveIperf("gnb", inUE("2")...)
	u.iperf(append(inUE("1"), "iperf3", "--client", second, "--bytes", "2M")...)
	u.endSessions(gnb)
	if after := routing(); after != before {
		t.Errorf("the gNB leaves\n%s\nin place of\n%s", after, before)
	}
}

// BenchmarkThroughput runs one TCP stream over a UE, and in turn with it one over the bare link between gNB and UPF: the
// ESP tunnel, or without IPsec a plain relay between two TUN devices. Each iteration is one pair, and medians are reported.
func BenchmarkThroughput(b *testing.B) {
	for _, c := range []struct{ name, ipsec, budget string }{{"ipsec", "true", "0.5"}, {"plain", "false", "0.7"}} {
		b.Run(c.name, func(b *testing.B) {
			u := newUser(b)
			u.pq5g(0, "up", "qore-ipsec", "--set", "ues.count=1", "--set", "captures=false", "--set", "links.n3.ipsec="+c.ipsec)
			u.serveIperf("upf")
			u.serveIperf("dn")
			defer u.endSessions(u.holdSessions(1, ""))
			bare := []string{"--client", "upf.n3", "--bind", "gnb.n3"}
			if c.ipsec == "false" {
				bare = []string{"--client", u.relayTUN()}
			}
			lab := u.in("gnb", "readlink", "/proc/self/ns/pid")
			for _, direction := range []struct {
				name string
				args []string
			}{{"uplink", nil}, {"downlink", []string{"--reverse"}}} {
				b.Run(direction.name, func(b *testing.B) {
					u := &user{b, u.binary, u.dir, u.state, u.env, nil}
					var rates, costs [2][]float64
					for b.Loop() {
						for i, path := range [][]string{bare, {"--client", dataNetwork, "--bind", firstUE}} {
							cpu := cpuSeconds(lab)
							got := u.iperf(slices.Concat([]string{"iperf3", "--time", "3"}, path, direction.args)...)
							rates[i], costs[i] = append(rates[i], got.BitsPerSecond/1e6), append(costs[i], (cpuSeconds(lab)-cpu)/(got.Bytes/1e9))
						}
					}
					b.ReportMetric(0, "ns/op")
					for i, name := range []string{"bare", "UE"} {
						b.ReportMetric(median(rates[i]), "Mbit/s-"+name)
						b.ReportMetric(median(costs[i]), "CPU-s/GB-"+name)
					}
					b.ReportMetric(median(rates[1])/median(rates[0]), "ratio(budget:"+c.budget+")")
				})
			}
		})
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// processesIn returns the folders in /proc of the processes in a namespace, which is given as readlink prints it.
func processesIn(namespace string) (folders []string) {
	kind, _, _ := strings.Cut(namespace, ":")
	all, _ := filepath.Glob("/proc/[0-9]*")
	return slices.DeleteFunc(all, func(folder string) bool {
		link, _ := os.Readlink(filepath.Join(folder, "ns", kind))
		return link != strings.TrimSpace(namespace)
	})
}

// cpuSeconds is the time of a lab's processes and their children, and of this process, which may be the relay.
func cpuSeconds(lab string) (seconds float64) {
	add := func(folder string, count int) {
		stat, _ := os.ReadFile(filepath.Join(folder, "stat"))
		const utime, ticks = 11, 100 // then stime, cutime and cstime
		if _, rest, ok := strings.Cut(string(stat), ") "); ok {
			for _, field := range strings.Fields(rest)[utime:][:count] {
				n, _ := strconv.ParseFloat(field, 64)
				seconds += n / ticks
			}
		}
	}
	add("/proc/self", 2)
	for _, folder := range processesIn(lab) {
		add(folder, 4)
	}
	return seconds
}

// relayTUN joins a TUN device in the gNB's node to one in the UPF's, and returns the latter's address.
// It puts each packet into a UDP datagram on N3, and does nothing else.
func (u *user) relayTUN() string {
	nodes, inner := [2]string{"gnb", "upf"}, [2]string{"10.99.0.1", "10.99.0.2"}
	var outer [2]*net.UDPAddr
	for i, node := range nodes {
		address := strings.Fields(u.in(node, "getent", "hosts", node+".n3"))[0]
		outer[i] = net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(address), 9999))
	}
	mtu := strings.TrimSpace(u.in("upf", "cat", "/sys/class/net/upf0/mtu"))
	for i, node := range nodes {
		namespace, err := netns.GetFromPath(filepath.Join(processesIn(u.in(node, "readlink", "/proc/self/ns/net"))[0], "ns", "net"))
		check(u.t, err)
		device := &netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: "relay"}, Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
		runtime.LockOSThread()
		home, err := netns.Get()
		check(u.t, err)
		check(u.t, netns.Set(namespace))
		conn, err := net.DialUDP("udp", outer[i], outer[1-i])
		check(u.t, err, netlink.LinkAdd(device), netns.Set(home), home.Close(), namespace.Close())
		runtime.UnlockOSThread()
		check(u.t, conn.SetReadBuffer(4<<20))
		u.t.Cleanup(func() { check(u.t, conn.Close(), device.Fds[0].Close()) })
		go copyPackets(conn, device.Fds[0])
		go copyPackets(device.Fds[0], conn)
		u.in(node, "ip", "address", "add", inner[i], "peer", inner[1-i], "dev", "relay")
		u.in(node, "ip", "link", "set", "relay", "mtu", mtu, "txqueuelen", "4096", "up")
	}
	return inner[1]
}

func copyPackets(to io.Writer, from io.Reader) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err == nil {
			_, _ = to.Write(buffer[:n]) // a packet may be lost
		} else if !errors.Is(err, syscall.ECONNREFUSED) {
			return
		}
	}
}
