//go:build !linux || race

package sbi

import "net"

// direct changes nothing here. The race detector learns of an order between goroutines only from ordinary reads and writes.
func direct(c net.Conn) net.Conn { return c }
