package probe

import (
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"

	"pq5g/internal/algo"
)

// reading is what the first bytes of a connection amount to.
type reading struct {
	// incomplete says that a server may wait for more.
	incomplete bool
	// defect, with its clause, is why no server may answer with a hello. It is "" if none is known.
	defect string
	// defect13 is why no server may go on in TLS 1.3, which it need not notice if it chooses an earlier version.
	defect13 string
	shares   map[uint16][]byte
}

// read finds the defects that every server must see. It passes over those in an extension that a server may ignore,
// and over those that RFC 8446 forbids a client but leaves a server free to overlook.
func read(input []byte) reading {
	var joined cryptobyte.String
	for records := cryptobyte.String(input); ; {
		var kind uint8
		var size uint16
		var content []byte
		switch {
		case !records.ReadUint8(&kind):
			return reading{incomplete: true}
		case kind == alertRecord || kind == changeCipherSpecRecord || kind >= 0x80:
			// A warning may be skipped, a stateless server drops change_cipher_spec, and SSL 2.0 has other records.
			return reading{incomplete: true}
		case !records.Skip(2) || !records.ReadUint16(&size):
			return reading{incomplete: true}
		case size > maxPlaintext:
			return reading{defect: "a record over 16 KiB (RFC 8446 5.1)", incomplete: len(records) < int(size)}
		case !records.ReadBytes(&content, int(size)):
			return reading{incomplete: true, defect: "a record that is cut short"}
		case kind != handshakeRecord:
			return reading{defect: fmt.Sprintf("a record of type %d (RFC 8446 5)", kind), incomplete: size == 0}
		}
		joined = append(joined, content...)
		var body cryptobyte.String
		if rest := joined; rest.ReadUint8(&kind) && rest.ReadUint24LengthPrefixed(&body) {
			if kind != clientHelloType {
				// Before TLS 1.3 a HelloRequest, of type 0, may be skipped.
				return reading{defect13: fmt.Sprintf("a first message of type %d (RFC 8446 4)", kind), incomplete: kind == 0}
			}
			return readHello(body)
		}
		if records.Empty() {
			return reading{incomplete: true, defect: "a message that is cut short"}
		}
	}
}

func parseHello(s cryptobyte.String) (h hello, ok bool) {
	var suites, block cryptobyte.String
	if !s.ReadUint16(&h.version) || !s.ReadBytes(&h.random, randomSize) ||
		!s.ReadUint8LengthPrefixed((*cryptobyte.String)(&h.sessionID)) || len(h.sessionID) > randomSize ||
		!s.ReadUint16LengthPrefixed(&suites) || !isList(suites) ||
		!s.ReadUint8LengthPrefixed((*cryptobyte.String)(&h.compression)) || len(h.compression) == 0 ||
		!s.Empty() && !s.ReadUint16LengthPrefixed(&block) || !s.Empty() {
		return h, false
	}
	for id := uint16(0); suites.ReadUint16(&id); {
		h.suites = append(h.suites, id)
	}
	h.extensions, ok = parseExtensions(block)
	return h, ok
}

// isList reports whether data is one code point of two bytes, or more.
func isList(data []byte) bool { return len(data) > 0 && len(data)%2 == 0 }

func readHello(body cryptobyte.String) reading {
	h, ok := parseHello(body)
	if !ok {
		return reading{defect: "a ClientHello whose lengths do not add up (RFC 8446 6)"}
	}
	r := reading{shares: map[uint16][]byte{}}
	if !slices.Equal(h.compression, []byte{0}) {
		r.defect13 = "compression methods (RFC 8446 4.1.2)"
	}
	for _, id := range []uint16{versionsExtension, groupsExtension, signaturesExtension, keyShareExtension} {
		instances := slices.DeleteFunc(slices.Clone(h.extensions), func(e extension) bool { return e.id != id })
		if len(instances) == 0 {
			r.defect13 = fmt.Sprintf("no extension %d (RFC 8446 9.2)", id)
		} else if len(instances) == 1 && !r.readExtension(instances[0]) {
			r.defect13 = fmt.Sprintf("a malformed extension %d (RFC 8446 6)", id)
		}
	}
	return r
}

func (r *reading) readExtension(e extension) bool {
	data := cryptobyte.String(e.data)
	var list cryptobyte.String
	if e.id == versionsExtension {
		return data.ReadUint8LengthPrefixed(&list) && data.Empty() && isList(list)
	}
	if !data.ReadUint16LengthPrefixed(&list) || !data.Empty() {
		return false
	}
	if e.id != keyShareExtension {
		return isList(list)
	}
	// A KeyShareEntry is laid out as an extension is.
	entries, ok := parseExtensions(list)
	for _, entry := range entries {
		if _, twice := r.shares[entry.id]; twice {
			r.shares[entry.id] = nil // the server may take either
		} else {
			r.shares[entry.id] = entry.data
		}
		ok = ok && len(entry.data) > 0
	}
	return ok
}

// overlooked names the defect that a server overlooked in answering with a hello, or is "".
func (r reading) overlooked(a answer, spoken []*algo.Group) string {
	switch {
	case r.defect != "" || a.hello.Version != tls13Version:
		return r.defect
	case r.defect13 != "":
		return r.defect13
	}
	i := slices.IndexFunc(spoken, func(g *algo.Group) bool { return g.ID == a.hello.Group })
	if share := r.shares[a.hello.Group]; i >= 0 && share != nil && a.reaction == proceeded {
		if _, _, err := spoken[i].Encapsulate(share); err != nil {
			return fmt.Sprintf("a bad key share (RFC 8446 6): %v", err)
		}
	}
	return ""
}

func parseExtensions(block cryptobyte.String) (list []extension, ok bool) {
	for !block.Empty() {
		var e extension
		if !block.ReadUint16(&e.id) || !block.ReadUint16LengthPrefixed((*cryptobyte.String)(&e.data)) {
			return nil, false
		}
		list = append(list, e)
	}
	return list, true
}
