package probe

import (
	"errors"

	"pq5g/bpf"
	"pq5g/emulators"
	"pq5g/harness/internal/fabric"
	"pq5g/harness/internal/host"
	"pq5g/harness/internal/roottree"
	"pq5g/internal/document"
	"pq5g/strongswan"
)

// KernelSCTP reports whether this kernel has SCTP.
func KernelSCTP() bool {
	_, err := emulators.ResolveSCTP("kernel")
	return err == nil
}

// Resolve replaces each "auto", and checks each back end that is forced.
func Resolve(wanted document.Backends, commit string) (Result, error) {
	sctp, sctpErr := emulators.ResolveSCTP(wanted.SCTP)
	esp, espErr := strongswan.ResolveESP(wanted.ESP)
	wire, wireErr := bpf.ResolveSource(wanted.Wire)
	shaper, shaperErr := fabric.ResolveShaper(wanted.Shaper)
	found := document.Backends{SCTP: sctp, ESP: esp, Wire: wire, Shaper: shaper}
	return Result{host.Describe(), roottree.Versions("/"), commit, found}, errors.Join(sctpErr, espErr, wireErr, shaperErr)
}
