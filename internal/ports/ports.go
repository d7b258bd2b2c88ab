// Package ports has the numbers at which the interfaces of a 5G network listen.
package ports

// All are IANA's but E2APCommon, which is in wide use, and which labs take.
const (
	Echo       = 7
	GTPU       = 2152
	PFCP       = 8805
	E2APCommon = 36421
	E2AP       = 37464
	NGAP       = 38412
)
