package plan

import (
	"cmp"
	"fmt"
	"net/netip"

	"github.com/google/uuid"

	"pq5g/harness/internal/spec"
)

const sbiPort = 8000

// Function is a function with a service-based interface. One of an external core has its endpoint's name for a role,
// and no InstanceID.
type Function struct {
	Role       string         `json:"role"`
	Names      []string       `json:"names"`
	Listen     netip.AddrPort `json:"listen"`
	InstanceID string         `json:"instance_id"`
}

// Target is the function's address as clients name it.
func (f Function) Target() string { return fmt.Sprintf("%s:%d", f.Names[0], f.Listen.Port()) }

// RoleAt returns the role of the function that has the address of addressAndPort, or "" if none has.
func RoleAt(functions []Function, addressAndPort string) string {
	a, _ := netip.ParseAddrPort(addressAndPort) // an invalid one is no function's
	for _, f := range functions {
		if f.Listen.Addr() == a.Addr() {
			return f.Role
		}
	}
	return ""
}

// Function returns the function with that role.
func (p *Plan) Function(role string) Function {
	for _, f := range p.Functions {
		if f.Role == role {
			return f
		}
	}
	return Function{}
}

func (p *Plan) planFunctions() {
	if core := p.Topology.Core; core.Kind == spec.External {
		p.Functions = []Function{}
		for _, e := range core.Known() {
			name := cmp.Or(e.ServerName, e.Address.Addr().String())
			p.Functions = append(p.Functions, Function{Role: e.Name, Names: []string{name}, Listen: e.Address.AddrPort()})
		}
		return
	}
	for i, role := range spec.SBIRoles() {
		f := Function{Role: role, Listen: netip.AddrPortFrom(ip(5, 0, 10+i), sbiPort)}
		for _, pattern := range p.Topology.Core.Posture().Names {
			f.Names = append(f.Names, fmt.Sprintf(pattern, role))
		}
		f.InstanceID = p.instanceID(role)
		p.Functions = append(p.Functions, f)
	}
}

func (p *Plan) instanceID(node string) string {
	return uuid.Must(uuid.NewRandomFromReader(p.random("instance " + node))).String()
}
