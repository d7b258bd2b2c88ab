package runtimes

// local is the runtimes whose agent is a process of this host: in new namespaces, or in QEMU.
type local struct{ guest bool }
