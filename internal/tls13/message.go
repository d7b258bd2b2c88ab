package tls13

import (
	"fmt"
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Message is a handshake message with its header (RFC 8446 4).
type Message []byte

const messageHeaderSize = 4

// Type is 0 for an empty message, which only Config.Rewrite can make.
func (m Message) Type() MessageType {
	if len(m) == 0 {
		return 0
	}
	return MessageType(m[0])
}

// Name tells a HelloRetryRequest from the ServerHello whose type it has.
func (m Message) Name() string {
	const randomAt = messageHeaderSize + 2
	if m.Type() == ServerHelloType && len(m) >= randomAt+randomSize && isRetry(m[randomAt:][:randomSize]) {
		return "HelloRetryRequest"
	}
	return m.Type().String()
}

func (m Message) body() cryptobyte.String { return cryptobyte.String(m[messageHeaderSize:]) }

// MessageType is a HandshakeType.
type MessageType uint8

// The types.
const (
	ClientHelloType         MessageType = 1
	ServerHelloType         MessageType = 2
	NewSessionTicketType    MessageType = 4
	EndOfEarlyDataType      MessageType = 5
	EncryptedExtensionsType MessageType = 8
	CertificateType         MessageType = 11
	CertificateRequestType  MessageType = 13
	CertificateVerifyType   MessageType = 15
	FinishedType            MessageType = 20
	KeyUpdateType           MessageType = 24
	messageHashType         MessageType = 254
)

var messageNames = map[MessageType]string{
	ClientHelloType: "ClientHello", ServerHelloType: "ServerHello", NewSessionTicketType: "NewSessionTicket",
	EncryptedExtensionsType: "EncryptedExtensions", CertificateType: "Certificate",
	CertificateRequestType: "CertificateRequest", CertificateVerifyType: "CertificateVerify",
	FinishedType: "Finished", KeyUpdateType: "KeyUpdate", EndOfEarlyDataType: "EndOfEarlyData",
}

func (t MessageType) String() string {
	if name, ok := messageNames[t]; ok {
		return name
	}
	return fmt.Sprintf("a message of type %d", uint8(t))
}

func malformed(t MessageType) error { return abort(DecodeError, "malformed %s", t) }

// outgoing is a message that we can send.
type outgoing interface {
	kind() MessageType
	marshal(b *cryptobyte.Builder)
}

func encode(m outgoing) (Message, error) { return encodeOver(nil, m) }

// encodeOver uses room if the message fits.
func encodeOver(room []byte, m outgoing) (Message, error) {
	b := cryptobyte.NewBuilder(room[:0])
	b.AddUint8(uint8(m.kind()))
	b.AddUint24LengthPrefixed(m.marshal)
	encoded, err := b.Bytes()
	if err != nil {
		return nil, abort(InternalError, "encoding %s: %w", m.kind(), err)
	}
	return encoded, nil
}

func opaque(data []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddBytes(data) }
}

func opaque16(data []byte) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) { b.AddUint16LengthPrefixed(opaque(data)) }
}

func readOpaque8(s *cryptobyte.String, out *[]byte) bool {
	return s.ReadUint8LengthPrefixed((*cryptobyte.String)(out))
}

// readOpaque16 refuses an empty vector.
func readOpaque16(s *cryptobyte.String, out *[]byte) bool {
	return s.ReadUint16LengthPrefixed((*cryptobyte.String)(out)) && len(*out) > 0
}

func idList(ids []uint16) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
			for _, id := range ids {
				b.AddUint16(id)
			}
		})
	}
}

func readIDList(out *[]uint16) func(*cryptobyte.String) bool {
	return func(s *cryptobyte.String) bool {
		var list []byte
		return readOpaque16(s, &list) && splitIDs(list, out)
	}
}

func splitIDs(list cryptobyte.String, out *[]uint16) bool {
	*out = slices.Grow(*out, len(list)/2)
	for id := uint16(0); list.ReadUint16(&id); {
		*out = append(*out, id)
	}
	return list.Empty() && len(*out) > 0
}

// protocolList is ProtocolNameList (RFC 7301 3.1).
func protocolList(names []string) cryptobyte.BuilderContinuation {
	return func(b *cryptobyte.Builder) {
		b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
			for _, name := range names {
				b.AddUint8LengthPrefixed(opaque([]byte(name)))
			}
		})
	}
}

func readProtocolList(out *[]string) func(*cryptobyte.String) bool {
	return func(s *cryptobyte.String) bool {
		var list cryptobyte.String
		if !s.ReadUint16LengthPrefixed(&list) || list.Empty() {
			return false
		}
		for !list.Empty() {
			var name []byte
			if !readOpaque8(&list, &name) || len(name) == 0 {
				return false
			}
			*out = append(*out, string(name))
		}
		return true
	}
}
