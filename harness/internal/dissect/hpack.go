package dissect

// Elided stands for a header's value that was too long to be worth decoding.
const Elided = "(long)"

// elide shortens the long values of a header block that do not enter the table (RFC 7541 6.2.2, 6.2.3). Each request
// may have a post-quantum access token of 5 kB, whose Huffman code would take most of the time. A block that is
// malformed stays so.
func elide(block []byte) (short []byte) {
	const longest = 2048
	for at := 0; at < len(block); {
		start, kind := at, block[at]
		switch {
		case kind&0x80 != 0: // indexed
			_, at = integer(block, at, 7)
		case kind&0xe0 == 0x20: // the table's size
			_, at = integer(block, at, 5)
		default:
			isKept, bits := kind&0x40 != 0, 4
			if isKept {
				bits = 6
			}
			var index, size int
			if index, at = integer(block, at, bits); index == 0 {
				size, at = integer(block, at, 7)
				at += size
			}
			value := at
			size, at = integer(block, at, 7)
			if at += size; !isKept && size > longest && at <= len(block) {
				short = append(append(append(short, block[start:value]...), byte(len(Elided))), Elided...)
				continue
			}
		}
		short = append(short, block[start:min(at, len(block))]...)
	}
	return short
}

// integer reads one with a prefix of so many bits (RFC 7541 5.1). At a flaw, next is past the block's end.
func integer(block []byte, at, bits int) (n, next int) {
	if at >= len(block) {
		return 0, len(block) + 1
	}
	if n = int(block[at]) & (1<<bits - 1); n < 1<<bits-1 {
		return n, at + 1
	}
	for shift := 0; shift < 28 && at+1 < len(block); shift += 7 {
		at++
		if n += int(block[at]&0x7f) << shift; block[at] < 0x80 {
			return n, at + 1
		}
	}
	return 0, len(block) + 1
}
