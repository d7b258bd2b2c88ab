package plan

import (
	"fmt"
	"path"
	"slices"
	"strconv"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
)

const readyLine = "msg=ready"

// What nodes write below PartsDir/NODE of the result directory, to be joined when the run ends.
const (
	PartsDir  = "pcap/parts"
	TLSKeyLog = "tls.keylog"
	InnerPcap = "inner.pcap"
)

func inResults(name string) string      { return path.Join(blueprint.ResultsDir, name) }
func partPath(node, name string) string { return inResults(path.Join(PartsDir, node, name)) }

// RawPath is where the result directory keeps what a step's command printed in a node.
func RawPath(step, node string) string { return path.Join("raw", step, node+".json") }

// PcapPath is where the result directory keeps the capture of a link, or of what a watch saw.
func PcapPath(name string) string { return "pcap/" + name + ".pcap" }

func pq5g(node string, args ...string) blueprint.Command {
	return blueprint.Command{Node: node, Argv: slices.Concat([]string{"pq5g"}, args, []string{"--format", "json"})}
}

// Scanner is the node from which the SBI is validated, probed and benchmarked.
const Scanner = "scanner"

func (p *Plan) scan(args ...string) blueprint.Command {
	core := p.Topology.Core
	if core.Kind != spec.External || core.CA != "" {
		args = append(args, "--ca", inLab(sbiRoot+".crt"))
	}
	if args = append(args, "--timeout", "60s"); core.Posture().MutualTLS || core.Cert != "" {
		args = append(args, "--cert", inNode("sbi.crt"), "--key", inNode("sbi.key"))
	}
	return pq5g(Scanner, args...)
}

func (p *Plan) validate(functions ...Function) blueprint.Command {
	args := []string{"validate"}
	for _, f := range functions {
		args = append(args, f.Target())
	}
	return p.scan(append(args, p.sbiFlags()...)...)
}

// probe may go fast where the target is the lab's own. Its wait allows for a busy host.
func (p *Plan) probe(s spec.Step) blueprint.Command {
	args := []string{"probe", p.Function(s.Target).Target()}
	if p.Topology.Core.Kind != spec.External {
		args = append(args, "--rate", "200")
	}
	args = append(args, "--wait", "10s")
	if s.Mutations > 0 {
		args = append(args, "--mutations", strconv.Itoa(s.Mutations), "--seed", strconv.FormatUint(p.Seed, 10),
			"--save", inResults(path.Join("raw", s.Name, "failures")))
	}
	return p.scan(args...)
}

// probeIKE runs at the link's initiator, since the responder answers no other address.
func probeIKE(l Link, malformed bool) blueprint.Command {
	args := []string{"ike", l.Responder.transportName(), "--timeout", "3s"}
	if malformed {
		args = append(args, "--malformed")
	}
	return pq5g(l.Initiator.Node, args...)
}

// readTunnels leaves rekeys and liveness checks to a link's initiator, since two rekeys at once would collide.
func (p *Plan) readTunnels(node string, s spec.Step) blueprint.Command {
	args := []string{"tunnels"}
	if slices.ContainsFunc(p.Links, func(l Link) bool { return l.Initiator.Node == node }) {
		if s.Rekey {
			args = append(args, "--rekey")
		}
		if s.DPD {
			args = append(args, "--dpd")
		}
	}
	if l := p.Link(s.Link); s.Establish > 0 && l.IPsec && l.Initiator.Node == node {
		args = append(args, "--establish", l.Name, "--times", strconv.Itoa(s.Establish))
	}
	return pq5g(node, args...)
}

// Batches divides a step's commands into those that run side by side. A tunnel's responder is read after its SAs are replaced.
func Batches(s spec.Step, commands []Process) [][]Process {
	if s.Rekey || s.Establish > 0 {
		return slices.Collect(slices.Chunk(commands, 1))
	}
	return [][]Process{commands}
}

// Commands returns what a step of an experiment runs. A step of plants has Plants and WholeScan instead.
func (p *Plan) Commands(s spec.Step) []Process {
	var commands []blueprint.Command
	switch s.Kind {
	case spec.Tunnels:
		for _, d := range p.Daemons {
			commands = append(commands, p.readTunnels(d.Node, s))
		}
	case spec.Call:
		commands = append(commands, p.call(s))
	case spec.Checksum:
		commands = append(commands, pq5g(Scanner, "sctp-checksum"))
	case spec.Validate:
		commands = append(commands, p.validate(p.Functions...))
	case spec.Probe:
		commands = append(commands, p.probe(s))
	case spec.IKE:
		if l := p.Link(s.Link); l.IPsec {
			commands = append(commands, probeIKE(l, s.Malformed))
		}
	case spec.Bench:
		args := []string{"bench", p.Function(s.Target).Target(), "--mode", s.Mode, "--count", strconv.Itoa(s.Count), "--seed", fmt.Sprint(p.Seed)}
		if s.Clients > 0 {
			args = append(args, "--workers", strconv.Itoa(s.Clients))
		}
		commands = append(commands, p.scan(args...))
	case spec.Command:
		name := s.Name + "." + s.Node
		return []Process{{Name: name, Command: blueprint.Command{Node: s.Node, Argv: p.expand(s.Command)}, Output: path.Join("raw", s.Name, s.Node+".txt"), usersOwn: true}}
	}
	var processes []Process
	for _, c := range commands {
		processes = append(processes, Process{Name: s.Name + "." + c.Node, Command: c, Output: RawPath(s.Name, c.Node)})
	}
	return processes
}

// expand puts the functions' addresses into a user's command.
func (p *Plan) expand(command []string) (argv []string) {
	for _, word := range command {
		argv = append(argv, spec.SBIWord.ReplaceAllStringFunc(word, func(match string) string {
			return p.Function(spec.SBIWord.FindStringSubmatch(match)[1]).Listen.String()
		}))
	}
	return argv
}

// sbiFlags lets the validator run every check on the SBI. Only an NRF that is the lab's own may be written to.
func (p *Plan) sbiFlags() []string {
	if nrf := p.Function("nrf"); nrf.Role == "" {
		return nil
	} else if p.Topology.Core.Kind == spec.External {
		return []string{"--nrf", nrf.Target()}
	}
	flags := []string{"--nrf", p.Function("nrf").Target(), "--nrf-write"}
	if p.Topology.Core.Posture().OAuth2 {
		flags = append(flags, "--token-cert", inLab(tokenSigner+".crt"), "--token-key", inLab(tokenSigner+".key"))
	}
	return flags
}
