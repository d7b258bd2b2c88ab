package tls13

import (
	"slices"

	"golang.org/x/crypto/cryptobyte"
)

// Extension types (RFC 8446 4.2).
const (
	serverNameExtension uint16 = 0
	statusExtension     uint16 = 5
	groupsExtension     uint16 = 10
	signaturesExtension uint16 = 13
	alpnExtension       uint16 = 16
	pskExtension        uint16 = 41
	earlyDataExtension  uint16 = 42
	versionsExtension   uint16 = 43
	cookieExtension     uint16 = 44
	pskModesExtension   uint16 = 45
	keyShareExtension   uint16 = 51
)

// answeredIn gives, for each extension that we know, the message in which a peer may answer it.
var answeredIn = map[uint16]MessageType{
	serverNameExtension: EncryptedExtensionsType, groupsExtension: EncryptedExtensionsType,
	alpnExtension: EncryptedExtensionsType, earlyDataExtension: EncryptedExtensionsType,
	statusExtension: CertificateType,
	pskExtension:    ServerHelloType, versionsExtension: ServerHelloType, keyShareExtension: ServerHelloType,
	signaturesExtension: 0, cookieExtension: 0, pskModesExtension: 0,
}

// checkAnswers refuses an extension that belongs in another message, or answers nothing that we sent.
func checkAnswers(in MessageType, got, asked []uint16) error {
	for _, id := range got {
		if place, known := answeredIn[id]; known && place != in {
			return abort(IllegalParameter, "%s has the extension %d, which does not belong there", in, id)
		}
		if !slices.Contains(asked, id) {
			return abort(UnsupportedExtension, "%s has the extension %d, which was not asked for", in, id)
		}
	}
	return nil
}

type extensions struct {
	order []uint16
	data  []cryptobyte.String // in that order
}

// readExtensions reads a block of extensions, after which s must end.
func readExtensions(s cryptobyte.String) (extensions, bool) {
	e, ok := takeExtensions(&s)
	return e, ok && s.Empty()
}

// takeExtensions reads a block of extensions, in which no type may repeat.
func takeExtensions(s *cryptobyte.String) (extensions, bool) {
	var block cryptobyte.String
	if !s.ReadUint16LengthPrefixed(&block) {
		return extensions{}, false
	}
	var e extensions
	for !block.Empty() {
		var id uint16
		var data cryptobyte.String
		if !block.ReadUint16(&id) || !block.ReadUint16LengthPrefixed(&data) {
			return extensions{}, false
		}
		e.order, e.data = append(e.order, id), append(e.data, data)
	}
	sorted := append(make([]uint16, 0, 32), e.order...)
	slices.Sort(sorted)
	return e, len(slices.Compact(sorted)) == len(e.order)
}

func (e extensions) has(id uint16) bool { return slices.Contains(e.order, id) }

// parse reports whether an extension is absent, or read accepts and consumes it.
func (e extensions) parse(id uint16, read func(*cryptobyte.String) bool) bool {
	i := slices.Index(e.order, id)
	if i < 0 {
		return true
	}
	data := e.data[i]
	return read(&data) && data.Empty()
}

// flag reads an extension that has no content.
func (e extensions) flag(id uint16, present *bool) bool {
	i := slices.Index(e.order, id)
	*present = i >= 0
	return i < 0 || e.data[i].Empty()
}

// others lists the types but for the given ones.
func (e extensions) others(known ...uint16) (list []uint16) {
	for _, id := range e.order {
		if !slices.Contains(known, id) {
			list = append(list, id)
		}
	}
	return list
}

func addExtension(b *cryptobyte.Builder, id uint16, data cryptobyte.BuilderContinuation) {
	b.AddUint16(id)
	b.AddUint16LengthPrefixed(data)
}

// extension is one that a message may have, and how to write it.
type extension struct {
	id      uint16
	present bool
	data    cryptobyte.BuilderContinuation
}

func addExtensions(b *cryptobyte.Builder, list []extension) {
	b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) {
		for _, e := range list {
			if e.present {
				addExtension(b, e.id, e.data)
			}
		}
	})
}

func presentTypes(list []extension) []uint16 {
	types := make([]uint16, 0, len(list))
	for _, e := range list {
		if e.present {
			types = append(types, e.id)
		}
	}
	return types
}
