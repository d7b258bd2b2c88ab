package emulators

import "pq5g/emulators/internal/sctp"

// ResolveSCTP returns the SCTP back end, "kernel" or "user", that this host uses for a choice of "auto", "kernel" or "user".
// It probes with a real socket, and its error says why a choice cannot work here.
func ResolveSCTP(choice string) (string, error) {
	backend, err := sctp.Resolve(sctp.Backend(choice))
	return string(backend), err
}
