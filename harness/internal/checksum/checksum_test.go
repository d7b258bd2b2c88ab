//go:build linux

package checksum

import (
	"errors"
	"testing"

	"pq5g/internal/document"
)

func TestOnlyChecksumErrorsMakeAFailure(t *testing.T) {
	none, some, failure := new(uint64(0)), new(uint64(9)), errors.New("no association")
	for _, c := range []struct {
		client, server *uint64
		err            error
		want           string
	}{
		{none, none, nil, "works"},
		{some, none, failure, "fails"},
		{none, some, failure, "fails"},
		{none, none, failure, "inconclusive"},
		{nil, nil, failure, "inconclusive"},
	} {
		cell := document.ChecksumCell{ClientErrors: c.client, ServerErrors: c.server}
		if conclude(&cell, c.err); cell.Outcome != c.want || (cell.Reason == "") != (c.err == nil) {
			t.Errorf("got %+v, want %s", cell, c.want)
		}
	}
}
