package tls13

import (
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

const (
	randomSize       = 32
	maxSessionIDSize = 32
)

// keyShare is a KeyShareEntry (RFC 8446 4.2.8).
type keyShare struct {
	group uint16
	data  []byte
}

func (k keyShare) marshal(b *cryptobyte.Builder) {
	b.AddUint16(k.group)
	opaque16(k.data)(b)
}

func (k *keyShare) read(s *cryptobyte.String) bool {
	return s.ReadUint16(&k.group) && readOpaque16(s, &k.data)
}

// clientHello is one that offers TLS 1.3 (RFC 8446 4.1.2).
type clientHello struct {
	random, sessionID []byte
	suites            []uint16
	serverName        string
	groups            []uint16
	signatures        []uint16
	alpn              []string
	cookie            []byte
	shares            []keyShare
	wantsStaple       bool
	pskModes          []byte
	earlyData         bool
	psks              []offeredPSK
	others            []uint16 // the types of the other extensions, as read; never written
}

func (*clientHello) kind() MessageType { return ClientHelloType }

func (m *clientHello) marshal(b *cryptobyte.Builder) {
	b.AddUint16(versionTLS12)
	b.AddBytes(m.random)
	b.AddUint8LengthPrefixed(opaque(m.sessionID))
	idList(m.suites)(b)
	b.AddBytes([]byte{1, 0}) // no compression
	addExtensions(b, m.extensions())
}

func (m *clientHello) extensions() []extension {
	return []extension{
		{serverNameExtension, m.serverName != "", func(b *cryptobyte.Builder) {
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
				b.AddUint8(0) // host_name
				opaque16([]byte(m.serverName))(b)
			})
		}},
		{versionsExtension, true, opaque([]byte{2, versionTLS13 >> 8, versionTLS13 & 0xff})},
		{groupsExtension, len(m.groups) > 0, idList(m.groups)},
		{signaturesExtension, len(m.signatures) > 0, idList(m.signatures)},
		{alpnExtension, len(m.alpn) > 0, protocolList(m.alpn)},
		{statusExtension, m.wantsStaple, opaque([]byte{ocspStatus, 0, 0, 0, 0})}, // no responders, no extensions
		{cookieExtension, len(m.cookie) > 0, opaque16(m.cookie)},
		{keyShareExtension, len(m.groups) > 0, func(b *cryptobyte.Builder) {
			b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
				for _, share := range m.shares {
					share.marshal(b)
				}
			})
		}},
		{pskModesExtension, len(m.pskModes) > 0, func(b *cryptobyte.Builder) { b.AddUint8LengthPrefixed(opaque(m.pskModes)) }},
		{earlyDataExtension, m.earlyData, opaque(nil)},
		{pskExtension, len(m.psks) > 0, m.marshalPSKs}, // must be last
	}
}

// types lists the extensions that a server may answer.
func (m *clientHello) types() []uint16 { return append(presentTypes(m.extensions()), m.others...) }

func parseClientHello(s cryptobyte.String) (*clientHello, error) {
	m := &clientHello{}
	var compression []byte
	var legacyVersion uint16
	var versions []uint16
	if !s.ReadUint16(&legacyVersion) || !s.ReadBytes(&m.random, randomSize) ||
		!readOpaque8(&s, &m.sessionID) || len(m.sessionID) > maxSessionIDSize ||
		!readIDList(&m.suites)(&s) || !readOpaque8(&s, &compression) {
		return nil, malformed(ClientHelloType)
	}
	if s.Empty() || legacyVersion < versionTLS10 { // RFC 8446 D.5
		return nil, LocalAlert{ProtocolVersion, ErrLegacyVersion}
	}
	e, ok := readExtensions(s)
	ok = ok && e.parse(serverNameExtension, m.readServerName) &&
		e.parse(versionsExtension, func(s *cryptobyte.String) bool {
			var list []byte
			return readOpaque8(s, &list) && splitIDs(list, &versions)
		}) &&
		e.parse(groupsExtension, readIDList(&m.groups)) &&
		e.parse(signaturesExtension, readIDList(&m.signatures)) &&
		e.parse(alpnExtension, readProtocolList(&m.alpn)) &&
		e.parse(cookieExtension, func(s *cryptobyte.String) bool { return readOpaque16(s, &m.cookie) }) &&
		e.parse(keyShareExtension, m.readShares) &&
		e.parse(statusExtension, m.readStatusRequest) &&
		e.parse(pskModesExtension, func(s *cryptobyte.String) bool { return readOpaque8(s, &m.pskModes) && len(m.pskModes) > 0 }) &&
		e.flag(earlyDataExtension, &m.earlyData) &&
		e.parse(pskExtension, m.readPSKs)
	resuming := e.has(pskExtension)
	switch {
	case !ok:
		return nil, malformed(ClientHelloType)
	case !slices.Contains(versions, versionTLS13):
		return nil, LocalAlert{ProtocolVersion, ErrLegacyVersion}
	case !slices.Equal(compression, []byte{0}):
		return nil, abort(IllegalParameter, "ClientHello offers compression")
	case resuming && e.order[len(e.order)-1] != pskExtension:
		return nil, abort(IllegalParameter, "pre_shared_key is not ClientHello's last extension")
	case resuming && !e.has(pskModesExtension):
		return nil, abort(MissingExtension, "ClientHello has pre_shared_key without psk_key_exchange_modes")
	case e.has(groupsExtension) != e.has(keyShareExtension) || !resuming && (!e.has(groupsExtension) || !e.has(signaturesExtension)):
		return nil, abort(MissingExtension, "ClientHello lacks supported_groups, key_share or signature_algorithms") // RFC 8446 9.2
	}
	m.others = e.others(presentTypes(m.extensions())...)
	return m, nil
}

// readStatusRequest passes over the responders and extensions that the client names: a server has one response.
func (m *clientHello) readStatusRequest(s *cryptobyte.String) bool {
	var kind uint8
	var responders, extensions cryptobyte.String
	if !s.ReadUint8(&kind) {
		return false
	}
	if m.wantsStaple = kind == ocspStatus; !m.wantsStaple {
		return s.Skip(len(*s))
	}
	return s.ReadUint16LengthPrefixed(&responders) && s.ReadUint16LengthPrefixed(&extensions)
}

// readServerName reads a ServerNameList (RFC 6066 3), which in practice holds one host_name.
func (m *clientHello) readServerName(s *cryptobyte.String) bool {
	var list cryptobyte.String
	var kind uint8
	var name []byte
	ok := s.ReadUint16LengthPrefixed(&list) && list.ReadUint8(&kind) && kind == 0 && readOpaque16(&list, &name)
	m.serverName = string(name)
	return ok && list.Empty()
}

func (m *clientHello) readShares(s *cryptobyte.String) bool {
	var list cryptobyte.String
	if !s.ReadUint16LengthPrefixed(&list) {
		return false
	}
	for !list.Empty() {
		var share keyShare
		if !share.read(&list) {
			return false
		}
		m.shares = append(m.shares, share)
	}
	return true
}

// share returns nil if the client sent none for the group.
func (m *clientHello) share(group uint16) []byte {
	for _, share := range m.shares {
		if share.group == group {
			return share.data
		}
	}
	return nil
}

// serverHello is a ServerHello of TLS 1.3 or a HelloRetryRequest (RFC 8446 4.1.3, 4.1.4).
type serverHello struct {
	random, sessionID []byte
	suite             uint16
	// In a retry share has no data, and no group either if the server wants only its cookie back.
	share  keyShare
	cookie []byte
	psk    *uint16 // the index of the ticket with which the server resumes
}

// retryRandom is the SHA-256 of "HelloRetryRequest".
func retryRandom() []byte {
	return []byte("\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\xc2\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33\x9c")
}

func isRetry(random []byte) bool { return slices.Equal(random, retryRandom()) }

func (m *serverHello) isRetry() bool { return isRetry(m.random) }

func (*serverHello) kind() MessageType { return ServerHelloType }

func (m *serverHello) marshal(b *cryptobyte.Builder) {
	b.AddUint16(versionTLS12)
	b.AddBytes(m.random)
	b.AddUint8LengthPrefixed(opaque(m.sessionID))
	b.AddUint16(m.suite)
	b.AddUint8(0) // no compression
	share := m.share.marshal
	if m.isRetry() {
		share = func(b *cryptobyte.Builder) { b.AddUint16(m.share.group) }
	}
	addExtensions(b, []extension{
		{pskExtension, m.psk != nil, func(b *cryptobyte.Builder) { b.AddUint16(*m.psk) }},
		{keyShareExtension, m.share.group != 0 || !m.isRetry(), share},
		{cookieExtension, len(m.cookie) > 0, opaque16(m.cookie)},
		{versionsExtension, true, func(b *cryptobyte.Builder) { b.AddUint16(versionTLS13) }},
	})
}

func parseServerHello(s cryptobyte.String) (*serverHello, error) {
	m := &serverHello{}
	var legacyVersion, version uint16
	var compression uint8
	if !s.ReadUint16(&legacyVersion) || !s.ReadBytes(&m.random, randomSize) ||
		!readOpaque8(&s, &m.sessionID) || !s.ReadUint16(&m.suite) || !s.ReadUint8(&compression) {
		return nil, malformed(ServerHelloType)
	}
	e, ok := readExtensions(s)
	if s.Empty() || ok && !e.has(versionsExtension) {
		return nil, LocalAlert{ProtocolVersion, ErrLegacyVersion}
	}
	optional, readShare := pskExtension, m.share.read
	if m.isRetry() {
		optional = cookieExtension
		readShare = func(s *cryptobyte.String) bool { return s.ReadUint16(&m.share.group) }
	}
	ok = ok && e.parse(versionsExtension, func(s *cryptobyte.String) bool { return s.ReadUint16(&version) }) &&
		e.parse(keyShareExtension, readShare) &&
		e.parse(pskExtension, func(s *cryptobyte.String) bool { m.psk = new(uint16); return s.ReadUint16(m.psk) }) &&
		e.parse(cookieExtension, func(s *cryptobyte.String) bool { return readOpaque16(s, &m.cookie) })
	switch {
	case !ok:
		return nil, malformed(ServerHelloType)
	case version != versionTLS13 || legacyVersion != versionTLS12 || compression != 0:
		return nil, abort(IllegalParameter, "ServerHello has version %#04x, legacy version %#04x and compression %d", version, legacyVersion, compression)
	case !m.isRetry() && !e.has(keyShareExtension):
		return nil, abort(MissingExtension, "ServerHello lacks key_share")
	}
	return m, checkAnswers(ServerHelloType, e.others(versionsExtension, keyShareExtension, optional), nil)
}
