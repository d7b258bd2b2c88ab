package strictyaml

import (
	"fmt"
	"slices"

	"github.com/goccy/go-yaml/token"
)

// The parser gives every node a copy of its path, and joins a mapping's keys one by one. So its cost grows with the
// square of each of these. No file of ours comes near them.
const (
	maxDepth     = 32
	maxKeyLength = 200
	maxKeys      = 200
)

// What aliases may add to a file: a value counts as its text and aliasCost bytes.
const (
	aliasCost    = 16
	aliasBytes   = 256 << 10
	aliasPerByte = 4
)

// level is a block that is open.
type level struct{ column, keys int }

// checkShape returns the token at which a file exceeds a limit, before the parser has seen it.
func checkShape(tokens token.Tokens) (*token.Token, error) {
	var blocks []level
	var brackets, prefixes int // prefixes are the indicators since the last value
	enter := func(t *token.Token) *level {
		blocks = slices.DeleteFunc(blocks, func(l level) bool { return l.column > t.Position.Column })
		if len(blocks) == 0 || blocks[len(blocks)-1].column < t.Position.Column {
			blocks = append(blocks, level{column: t.Position.Column})
		}
		return &blocks[len(blocks)-1]
	}
	var first *token.Token // of the key, if this turns out to be one
	for i, t := range tokens {
		if i == 0 || t.Position.Line != tokens[i-1].Position.Line || isEntry(tokens[i-1]) {
			first = t
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType:
			enter(t)
		case token.MappingValueType, token.MappingKeyType:
			if i > 0 && t.Type == token.MappingValueType && len(tokens[i-1].Value) > maxKeyLength {
				return tokens[i-1], fmt.Errorf("a key of more than %d bytes", maxKeyLength)
			}
			if brackets == 0 {
				l := enter(first)
				if l.keys++; l.keys > maxKeys {
					return t, fmt.Errorf("more than %d keys in one mapping", maxKeys)
				}
			}
		}
		switch {
		case t.Type == token.AnchorType || t.Type == token.TagType:
			prefixes++
		case t.Type != token.CommentType && (i == 0 || tokens[i-1].Type != token.AnchorType):
			prefixes = 0
		}
		if len(blocks)+brackets+prefixes > maxDepth {
			return t, fmt.Errorf("nested more than %d deep", maxDepth)
		}
	}
	return nil, nil
}

func isEntry(t *token.Token) bool {
	return t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType || t.Type == token.MappingValueType
}
