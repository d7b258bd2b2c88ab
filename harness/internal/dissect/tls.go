package dissect

import (
	"crypto/cipher"
	"crypto/hkdf"
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/plan"
	"pq5g/internal/algo"
)

// Keys has the secrets of a key log, by their label and the client's random.
type Keys map[[2]string]string

// Keys reads a run's key log, or while the run lasts those of its nodes.
func (r *Reader) Keys() Keys {
	keys := Keys{}
	parts, _ := fs.Glob(r.Files, path.Join(plan.PartsDir, "*", plan.TLSKeyLog)) // the pattern is sound
	for _, name := range append(parts, "pcap/wireshark/"+plan.TLSKeyLog) {
		if !r.Has(name) {
			continue
		}
		data, _ := fs.ReadFile(r.Files, name) // a connection without its keys says so
		for line := range strings.Lines(string(data)) {
			if words := strings.Fields(line); len(words) == 3 && strings.HasSuffix(line, "\n") {
				keys[[2]string{words[0], words[1]}] = words[2]
			}
		}
	}
	return keys
}

type tlsState struct {
	sniffed bool
	suite   *algo.Suite
}

type recordState struct {
	records, messages []byte // what has come of the next of each
	// established says that this end's Finished has passed.
	established bool
	aead        cipher.AEAD
	iv          []byte
	count       uint64
}

// The content types, and the handshake messages (RFC 8446 B.1, B.3).
const (
	handshakeRecord   = 22
	applicationRecord = 23

	clientHello       = 1
	serverHello       = 2
	certificateVerify = 15
	finished          = 20
)

func (cs *Connections) receive(c *Connection, side int, at time.Time, data []byte) {
	const header = 5
	if !c.sniffed {
		c.sniffed, c.Plain = true, data[0] != handshakeRecord
	}
	if c.Plain {
		cs.frames(c, side, at, data)
		return
	}
	h := &c.halves[side]
	h.records = append(h.records, data...)
	buffer := h.records[:0]
	for len(h.records) >= header && cs.wants(c) {
		size := header + int(binary.BigEndian.Uint16(h.records[3:]))
		if size > len(h.records) {
			break
		}
		kind, content := h.records[0], h.records[header:size]
		if kind == applicationRecord {
			kind, content = cs.decrypt(c, side, h.records[:header], content)
		}
		switch h.records = h.records[size:]; kind {
		case handshakeRecord:
			c.handshake(side, content)
		case applicationRecord:
			cs.frames(c, side, at, content)
		}
	}
	if h.records = keepRest(buffer, h.records); !cs.wants(c) {
		h.records, h.messages = nil, nil
	}
}

// keepRest lets a buffer be used again once all of it has been read.
func keepRest(buffer, rest []byte) []byte {
	if len(rest) == 0 {
		return buffer
	}
	return rest
}

// decrypt opens a record (RFC 8446 5.2). Where it cannot, the connection is Unread from then on.
func (cs *Connections) decrypt(c *Connection, side int, header, sealed []byte) (kind byte, content []byte) {
	h := &c.halves[side]
	if h.aead == nil && c.suite != nil {
		label := []string{"CLIENT_", "SERVER_"}[side] + map[bool]string{false: "HANDSHAKE_TRAFFIC_SECRET", true: "TRAFFIC_SECRET_0"}[h.established]
		if secret, err := hex.DecodeString(cs.Keys[[2]string{label, c.Random}]); err == nil && len(secret) == c.suite.Hash.Size() {
			h.aead, _ = c.suite.AEAD(expand(c.suite, secret, "key", c.suite.KeySize)) // the key has the suite's size
			h.iv, h.count = expand(c.suite, secret, "iv", algo.NonceSize), 0
		}
	}
	if h.aead != nil {
		nonce := slices.Clone(h.iv)
		binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^h.count)
		h.count++
		content, _ = h.aead.Open(sealed[:0], nonce, sealed, header) // a failure gives none
	}
	for i, b := range slices.Backward(content) {
		if b != 0 {
			return b, content[:i]
		}
	}
	c.Unread = true
	return 0, nil
}

// expand is HKDF-Expand-Label with no context (RFC 8446 7.1).
func expand(suite *algo.Suite, secret []byte, label string, size int) []byte {
	label = "tls13 " + label
	out, _ := hkdf.Expand(suite.Hash.New, secret, string([]byte{0, byte(size), byte(len(label))})+label+"\x00", size) // it fails only for a huge size
	return out
}

func (c *Connection) handshake(side int, data []byte) {
	const header, afterRandom, maxMessage = 4, 2 + 32, 1 << 20
	h := &c.halves[side]
	for h.messages = append(h.messages, data...); len(h.messages) >= header; {
		size := header + int(binary.BigEndian.Uint32(h.messages)&0xffffff)
		if size > len(h.messages) {
			c.Unread = size > maxMessage
			return
		}
		switch kind, body := h.messages[0], h.messages[header:size]; {
		case kind == clientHello && len(body) > afterRandom:
			c.Random = hex.EncodeToString(body[2:afterRandom])
		case kind == serverHello && len(body) > afterRandom:
			if at := afterRandom + 1 + int(body[afterRandom]); at+2 <= len(body) {
				c.suite = algo.Table{}.SuiteByID(binary.BigEndian.Uint16(body[at:]))
			}
		case kind == certificateVerify && side == 1 && len(body) > 2:
			c.Scheme = binary.BigEndian.Uint16(body)
		case kind == finished:
			h.established, h.aead = true, nil
		}
		h.messages = h.messages[size:]
	}
}
