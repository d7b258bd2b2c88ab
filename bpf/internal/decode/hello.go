package decode

import (
	"crypto/sha256"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
)

const (
	extensionServerName        = 0
	extensionSupportedGroups   = 10
	extensionSignatures        = 13
	extensionPreSharedKey      = 41
	extensionSupportedVersions = 43
	extensionKeyShare          = 51

	versionTLS13 = 0x0304
)

type random [32]byte

// clientHello is what matters here of a ClientHello (RFC 8446 4.1.2).
type clientHello struct {
	random             random
	serverName         string
	groups, signatures []uint16
	shares             []keyShare
	whole              bool // it had no flaw that could hide a group
}

type keyShare struct {
	group uint16
	data  cryptobyte.String
}

// serverHello is what matters here of a ServerHello or HelloRetryRequest (RFC 8446 4.1.3).
type serverHello struct {
	random    random
	version   uint16
	suite     uint16
	group     uint16
	shareSize int
	resumed   bool
}

func (h serverHello) isRetry() bool { return h.random == sha256.Sum256([]byte("HelloRetryRequest")) }

// readStart reads the version and the random with which both hellos begin.
func readStart(s *cryptobyte.String, version *uint16, r *random) bool {
	return s.ReadUint16(version) && *version>>8 == 3 && s.CopyBytes(r[:])
}

// readExtensions reads the last field of a hello, which before TLS 1.3 may be absent.
func readExtensions(s cryptobyte.String, each func(kind uint16, data cryptobyte.String) bool) bool {
	var list cryptobyte.String
	if !s.Empty() && !s.ReadUint16LengthPrefixed(&list) {
		return false
	}
	for !list.Empty() {
		var kind uint16
		var data cryptobyte.String
		if !list.ReadUint16(&kind) || !list.ReadUint16LengthPrefixed(&data) || !each(kind, data) {
			return false
		}
	}
	return true
}

// parseClientHello returns what comes before the first flaw, if there is one: a broken hello was still sent.
// It reports false if not even the random is there.
func parseClientHello(s cryptobyte.String) (h clientHello, ok bool) {
	var version uint16
	var skipped cryptobyte.String
	if !readStart(&s, &version, &h.random) {
		return h, false
	}
	// The session ID, the cipher suites and the compression methods.
	if s.ReadUint8LengthPrefixed(&skipped) && s.ReadUint16LengthPrefixed(&skipped) && s.ReadUint8LengthPrefixed(&skipped) {
		h.whole = readExtensions(s, h.readExtension)
	}
	return h, true
}

func (h *clientHello) readExtension(kind uint16, data cryptobyte.String) bool {
	var list cryptobyte.String
	switch {
	case kind == extensionSupportedGroups && data.ReadUint16LengthPrefixed(&list):
		h.groups = readCodes(list)
	case kind == extensionSignatures && data.ReadUint16LengthPrefixed(&list):
		h.signatures = readCodes(list)
	case kind == extensionServerName && data.ReadUint16LengthPrefixed(&list):
		var name cryptobyte.String
		if list.Skip(1) && list.ReadUint16LengthPrefixed(&name) {
			h.serverName = string(name[:min(len(name), maxName)])
		}
	case kind == extensionKeyShare && data.ReadUint16LengthPrefixed(&list):
		for share := (keyShare{}); list.ReadUint16(&share.group) && list.ReadUint16LengthPrefixed(&share.data); {
			h.shares = append(h.shares, share)
		}
	}
	return true
}

func readCodes(list cryptobyte.String) []uint16 {
	codes := make([]uint16, 0, len(list)/2)
	for code := uint16(0); list.ReadUint16(&code); {
		codes = append(codes, code)
	}
	return codes
}

// parseServerHello accepts only a hello that is whole, since verdicts rest on it.
func parseServerHello(s cryptobyte.String) (h serverHello, ok bool) {
	var sessionID, share cryptobyte.String
	const compression = 1
	if !readStart(&s, &h.version, &h.random) || !s.ReadUint8LengthPrefixed(&sessionID) || !s.ReadUint16(&h.suite) || !s.Skip(compression) {
		return h, false
	}
	ok = readExtensions(s, func(kind uint16, data cryptobyte.String) bool {
		switch kind {
		case extensionSupportedVersions:
			return data.ReadUint16(&h.version)
		case extensionPreSharedKey:
			h.resumed = true
		case extensionKeyShare:
			return data.ReadUint16(&h.group) && (h.isRetry() || data.ReadUint16LengthPrefixed(&share))
		}
		return true
	})
	h.shareSize = len(share)
	return h, ok
}

// parseServerKeyExchange returns the curve and the size of the point of TLS 1.2's ECDHE, and what follows (RFC 8422 5.4).
// Other key exchanges can look alike, so the caller checks that the size is that curve's.
func parseServerKeyExchange(s cryptobyte.String) (group uint16, size int, signature []byte) {
	const namedCurve = 3
	var kind uint8
	var point cryptobyte.String
	if !s.ReadUint8(&kind) || kind != namedCurve || !s.ReadUint16(&group) || !s.ReadUint8LengthPrefixed(&point) {
		return 0, 0, nil
	}
	return group, len(point), s
}

func versionName(version uint16) string {
	if version > 0x0300 && version <= versionTLS13 {
		return fmt.Sprintf("1.%d", version-0x0301)
	}
	return fmt.Sprintf("0x%04x", version)
}

// alertName names the alerts that can end a handshake (RFC 8446 6). The probes share no code with the TLS stack that they watch.
func alertName(description uint8) string {
	name, ok := map[uint8]string{
		0: "close_notify", 10: "unexpected_message", 20: "bad_record_mac", 22: "record_overflow", 40: "handshake_failure",
		42: "bad_certificate", 43: "unsupported_certificate", 44: "certificate_revoked", 45: "certificate_expired",
		46: "certificate_unknown", 48: "unknown_ca", 49: "access_denied", 116: "certificate_required",
		47: "illegal_parameter", 50: "decode_error", 51: "decrypt_error", 70: "protocol_version",
		71: "insufficient_security", 80: "internal_error", 86: "inappropriate_fallback", 90: "user_canceled",
		109: "missing_extension", 110: "unsupported_extension", 112: "unrecognized_name", 120: "no_application_protocol",
		100: "no_renegotiation", 113: "bad_certificate_status_response", 115: "unknown_psk_identity",
	}[description]
	if !ok {
		return fmt.Sprintf("alert-%d", description)
	}
	return name
}
