package plan

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/pki"
)

// Reference is a step that measures the reference TLS server over one of the lab's paths.
type Reference struct {
	// GNB holds the sessions of the path's UEs until it is stopped. FindPeer prints the address of the server's UE, as JSON.
	GNB      *Process
	FindPeer *blueprint.Command
	// Client has {peer} where that address goes.
	Server, Client Process
}

// The documents of a reference step, below its folder.
const (
	ReferenceClient = "client.json"
	ReferenceServer = "server.jsonl"
)

const (
	referencePort = 4433
	referenceName = "reference.pq5g.invalid"
)

func referenceFile(signature, use string) string { return "reference-" + signature + "-" + use }

// addReferences asks for the certificates of an experiment's reference steps. Each signature has a root of its own kind.
func (p *Plan) addReferences(e *spec.Experiment) {
	issue := func(signature, use, issuer string, r pki.Request) {
		file := referenceFile(signature, use)
		if r.Signature = signature; !slices.ContainsFunc(p.Certificates, func(c Certificate) bool { return c.Path == file }) {
			if p.issue(file, issuer, r); spec.RSASignature(signature) {
				p.Certificates[len(p.Certificates)-1].RSABits = 3072 // as strong as P-256
			}
		}
	}
	for _, s := range e.Steps {
		if s.Kind != spec.Reference {
			continue
		}
		_, signatures := s.Algorithms(p.Topology.Core)
		var roots []string
		for _, signature := range signatures {
			root := referenceFile(signature, "ca")
			roots = append(roots, root)
			issue(signature, "ca", "", pki.Request{CommonName: "pq5g " + signature + " root", CA: true})
			issue(signature, "server", root, pki.Request{CommonName: referenceName, DNSNames: []string{referenceName}, ServerAuth: true})
			if s.MutualTLS {
				issue(signature, "client", root, pki.Request{CommonName: "client", DNSNames: []string{"client"}, ClientAuth: true})
			}
		}
		p.Bundles = append(p.Bundles, Bundle{s.Name + ".roots", roots})
	}
}

// Reference returns what a step of that kind runs.
func (p *Plan) Reference(s spec.Step) Reference {
	var r Reference
	from, to, peer := place{node: Scanner}, place{node: "udm"}, p.Function("udm").Listen.Addr().String()
	if p.Topology.Core.Kind == spec.External { // where the switch has no other node
		to, peer = place{node: uplink}, uplinkOnSBI().String()
	}
	inUE := func(n int) place { return place{"gnb", []string{"ip", "netns", "exec", p.supi(n) + "-1"}} }
	switch s.Path {
	case spec.PathUEToDN:
		from, to, peer = inUE(0), place{node: "dn"}, dnAddress().String()
	case spec.PathUEToUE:
		from, to, peer = inUE(0), inUE(1), "{peer}"
		r.FindPeer = &blueprint.Command{Node: "gnb", Argv: append(slices.Clone(to.through), "ip", "-json", "-4", "address", "show", "scope", "global")}
	}
	if s.UEs() > 0 {
		gnb := emulate("gnb", nodeFile)
		gnb.Argv = append(gnb.Argv, "--tun-namespaces", "--procedures", "register,session,hold,deregister", "--count", strconv.Itoa(s.UEs()))
		r.GNB = &Process{Name: s.Name + ".gnb", Command: gnb, Ready: "holding"}
	}
	server, client := p.referenceArguments(s, peer)
	r.Server = Process{Name: s.Name + ".server", Command: to.run(s.ServerCPU, server), Ready: readyLine, Output: path.Join("raw", s.Name, ReferenceServer)}
	r.Client = Process{Name: s.Name + ".client", Command: from.run(s.ClientCPU, client), Output: path.Join("raw", s.Name, ReferenceClient)}
	return r
}

func (p *Plan) referenceArguments(s spec.Step, peer string) (server, client []string) {
	groups, signatures := s.Algorithms(p.Topology.Core)
	roots := inLab(s.Name + ".roots.crt")
	identity := func(signature, use string) []string {
		return []string{"--cert", inLab(referenceFile(signature, use) + ".crt"), "--key", inLab(referenceFile(signature, use) + ".key")}
	}
	server = []string{"emulate", "tls-server", "--listen", netip.AddrPortFrom(netip.IPv4Unspecified(), referencePort).String(), "--group", strings.Join(groups, ",")}
	if s.Bytes == 0 && !s.MutualTLS { // with mutual TLS, a ticket is how the client hears that it was let in
		server = append(server, "--no-tickets")
	}
	for _, signature := range signatures {
		server = append(server, identity(signature, "server")...)
	}
	client = []string{
		"bench", fmt.Sprintf("%s:%d", peer, referencePort), "--group", strings.Join(groups, ","), "--signature", strings.Join(signatures, ","),
		"--count", strconv.Itoa(s.Count), "--workers", strconv.Itoa(max(1, s.Clients)), "--ca", roots, "--server-name", referenceName,
		"--timeout", "120s", "--seed", fmt.Sprint(p.Seed), "--process", "client=self",
	}
	if s.Bytes > 0 {
		client = append(client, "--get", fmt.Sprint("/bytes/", s.Bytes), "--again")
	}
	if s.MutualTLS {
		server, client = append(server, "--client-ca", roots), append(client, identity(signatures[0], "client")...)
	}
	return server, client
}

// place is a node, or a UE's namespace in one.
type place struct {
	node    string
	through []string
}

// run keeps one process throughout, since ip and taskset replace themselves with the command.
func (at place) run(cpu *int, args []string) blueprint.Command {
	c := pq5g(at.node, args...)
	if cpu != nil {
		c.Argv = append([]string{"taskset", "--cpu-list", strconv.Itoa(*cpu)}, c.Argv...)
	}
	c.Argv = slices.Concat(at.through, c.Argv)
	return c
}
