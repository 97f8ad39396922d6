package line

import (
	"fmt"
	"math/bits"
	"strconv"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
)

var (
	errIndefinite = setting.Errorf("%w: an indefinite block (#0 or #I) has no end that this link can show; "+
		"to let silence end it, try %s", core.ErrBadReply, core.Advice{Option: "ReplyTerminator", Value: "line.None"})
	errNoBlock = fmt.Errorf("%w: it has no definite-length block", core.ErrBadReply)
)

// AppendBlock appends data to dst as an IEEE 488.2 definite-length block, such
// as #15hello. The format holds at most 999,999,999 bytes, which is more than
// any command may have.
func AppendBlock(dst, data []byte) []byte {
	dst = append(dst, '#', '0')
	start := len(dst)
	dst = strconv.AppendInt(dst, int64(len(data)), 10)
	dst[start-1] += byte(len(dst) - start)
	return append(dst, data...)
}

// ParseBlock returns the data of the first definite-length block in reply, and
// what follows it, in which a further call finds the next. Both are slices of
// reply. It also reads #A with a 16-bit length in either byte order, and
// #(length). An error wraps [core.ErrBadReply].
func ParseBlock(reply []byte) (data, rest []byte, err error) {
	var s scanner
	for i, b := range reply {
		s.step(b)
		switch s.place {
		case indefinite:
			return nil, nil, errIndefinite
		case inBlock, afterBlock:
			rest = reply[i+1:]
			if s.binaryLength && !endsElement(rest, s.left) {
				s.left = int(bits.ReverseBytes16(uint16(s.left)))
				if !endsElement(rest, s.left) {
					return nil, nil, errBlockLength
				}
			}
			if len(rest) < s.left {
				return nil, nil, fmt.Errorf("%w: a block of %d bytes ends after %d", core.ErrBadReply, s.left, len(rest))
			}
			return rest[:s.left:s.left], rest[s.left:], nil
		}
	}
	return nil, nil, errNoBlock
}

// endsElement reports whether an element may end after n bytes of text.
func endsElement(text []byte, n int) bool {
	return n == len(text) || n < len(text) && (text[n] == ',' || text[n] == ';')
}

// isWholeBlock reports whether the # that text begins with opens a block in one
// of the makers' forms, and text has all of it.
func isWholeBlock(text []byte) bool {
	var s scanner
	for i, b := range text {
		s.step(b)
		switch s.place {
		case inBlock, afterBlock:
			rest := text[i+1:]
			return s.left <= len(rest) && (!s.binaryLength || endsElement(rest, s.left))
		case inText:
			return false
		}
	}
	return false
}
