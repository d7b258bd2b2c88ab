// Package serverhello parses the ServerHello of any version from SSL 3.0 on, and judges none of its choices.
package serverhello

import (
	"crypto/sha256"

	"golang.org/x/crypto/cryptobyte"
)

const (
	versionsExtension = 43
	keyShareExtension = 51
)

// Message is a ServerHello or a HelloRetryRequest.
type Message struct {
	// Version is that of supported_versions, where that is there.
	Version, Suite uint16
	Random         []byte
	Retry          bool
	Compression    uint8
	// Group is that of key_share, and AfterGroup the rest of that extension.
	Group      uint16
	AfterGroup cryptobyte.String
	// Trailing says that bytes follow the extensions.
	Trailing bool

	extensions map[uint16]bool
}

// Has reports whether an extension is there.
func (m Message) Has(extension uint16) bool { return m.extensions[extension] }

// Parse reads a message's body (RFC 8446 4.1.3, RFC 5246 7.4.1.3).
func Parse(s cryptobyte.String) (m Message, ok bool) {
	var sessionID, block cryptobyte.String
	if !s.ReadUint16(&m.Version) || !s.ReadBytes(&m.Random, sha256.Size) || !s.ReadUint8LengthPrefixed(&sessionID) ||
		!s.ReadUint16(&m.Suite) || !s.ReadUint8(&m.Compression) || !s.Empty() && !s.ReadUint16LengthPrefixed(&block) {
		return m, false
	}
	m.Retry = [sha256.Size]byte(m.Random) == sha256.Sum256([]byte("HelloRetryRequest"))
	m.Trailing, m.extensions = !s.Empty(), map[uint16]bool{}
	for ok = true; ok && !block.Empty(); {
		var id uint16
		var data cryptobyte.String
		if !block.ReadUint16(&id) || !block.ReadUint16LengthPrefixed(&data) {
			return m, false
		}
		switch m.extensions[id] = true; id {
		case versionsExtension:
			ok = data.ReadUint16(&m.Version)
		case keyShareExtension:
			ok = data.ReadUint16(&m.Group)
			m.AfterGroup = data
		}
	}
	return m, ok
}
