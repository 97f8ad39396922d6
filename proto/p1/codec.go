package p1

import (
	"errors"
	"math/bits"

	"github.com/devsdk/devsdk/proto"
)

const (
	// A meter that sends 7E1 and is read as 8N1 has its parity in the high bit of each byte.
	parityBit = 0x80

	startSize      = len("/ABC")
	checksumDigits = 4

	// lookAhead is the most that must be seen to tell whether a telegram starts or ends at a byte.
	lookAhead = len("!") + checksumDigits

	// maxFiller is how many line ends and idle bytes may follow a telegram.
	maxFiller = 8

	// sampleSize is how much input is enough to tell text from what a wrong baud rate gives.
	sampleSize = 128
)

var (
	errGarbled = errors.New("the input is not text")
	errNoStart = errors.New("a telegram had no start")
	errNoEnd   = errors.New("a telegram had no end")
	errTooLong = errors.New("no telegram ended within 8 KiB")
	errParity  = errors.New("a telegram had a parity error")
)

// codec finds the telegrams of one connection.
type codec struct {
	checker checker
	scanned int // no telegram starts or ends in so many pending bytes, after the first
	filler  int // bytes of it since the latest telegram
}

// Follow implements [proto.Successor], so that a reconnect makes no check weaker.
func (c *codec) Follow(previous proto.Codec) {
	if p, ok := previous.(*codec); ok {
		c.checker = p.checker
	}
}

func (*codec) Encode(dst []byte, _ *proto.Request) ([]byte, int) { return dst, 0 }

func (*codec) Verify(*proto.Request, *proto.Message) error { return errCommand }

func (c *codec) Decode(in []byte, w proto.Wire, m *proto.Message) int {
	if c.filler < maxFiller && isFiller(in[0]) {
		c.filler++
		m.Kind = proto.Part
		return 1
	}
	n, damage := c.split(in)
	if n == 0 && w.Silent() {
		n, damage = len(in), errNoEnd
	}
	if n == 0 {
		return 0
	}
	c.scanned = 0
	telegram := in[:n]
	switch {
	case isGarbled(telegram[:min(n, sampleSize)]):
		m.Err = errGarbled
	case !isStart(telegram):
		m.Err = errNoStart
	default:
		m.Err = damage
	}
	if damage == nil {
		c.filler = 0
	}
	if m.Err == nil {
		c.check(telegram, m)
	}
	return n
}

// split returns the size of what begins the input, or 0 if it goes on. Unless that ends as a
// telegram does, it also returns why not.
func (c *codec) split(in []byte) (n int, damage error) {
	for ; c.scanned+1 < len(in); c.scanned++ {
		i := c.scanned + 1
		switch b := in[i] &^ parityBit; {
		case i == maxTelegram:
			return i, errTooLong
		case i == sampleSize && isGarbled(in[:i]):
			return i, errGarbled
		case b == '/' && len(in[i:]) < startSize:
			return 0, nil
		case isStart(in[i:]):
			return i, errNoEnd
		case b == '!' && in[i-1]&^parityBit == '\n':
			return endOfTrailer(in, i+1)
		}
	}
	return 0, nil
}

// endOfTrailer is split for input that has a telegram's "!" just before in[from]. Some meters
// leave out the leading zeros of their checksum, and only the end of the line shows that.
func endOfTrailer(in []byte, from int) (n int, damage error) {
	for n = from; n < from+checksumDigits; n++ {
		switch {
		case n == len(in):
			return 0, nil
		case in[n]&^parityBit == '\r':
			return n, nil
		case !isHex(in[n] &^ parityBit):
			return n, errNoEnd
		}
	}
	return n, nil
}

// check fills m for a telegram that has both its ends.
func (c *codec) check(telegram []byte, m *proto.Message) {
	// With even parity, "/" has the high bit.
	if telegram[0]&parityBit != 0 && !stripParity(telegram) {
		m.Err = errParity
		return
	}
	switch err := c.checker.check(telegram); {
	case err == nil:
		m.Kind, m.Payload = proto.Unsolicited, telegram
	case errors.Is(err, errUnconfirmed):
		m.Kind = proto.Part
	default:
		m.Err = err
	}
}

// stripParity reports whether every byte had even parity.
func stripParity(text []byte) bool {
	for i, b := range text {
		if bits.OnesCount8(b)%2 != 0 {
			return false
		}
		text[i] = b &^ parityBit
	}
	return true
}

// isStart reports whether the input begins with a "/" and the three letters of a maker. A "/"
// alone could be in a unit, such as m3/h.
func isStart(in []byte) bool {
	if len(in) < startSize || in[0]&^parityBit != '/' {
		return false
	}
	for _, b := range in[1:startSize] {
		if !isLetter(b &^ parityBit) {
			return false
		}
	}
	return true
}

// isGarbled reports whether the input has too many control characters for a damaged telegram.
func isGarbled(in []byte) bool {
	odd := 0
	for _, b := range in {
		if !isText(b &^ parityBit) {
			odd++
		}
	}
	return odd > sampleSize/16
}

func isFiller(b byte) bool {
	b &^= parityBit
	return b == '\r' || b == '\n' || b == 0 || b == 0x7F
}

func isText(b byte) bool   { return ' ' <= b && b <= '~' || b == '\r' || b == '\n' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLetter(b byte) bool { return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' }
func isHex(b byte) bool    { return isDigit(b) || 'a' <= b && b <= 'f' || 'A' <= b && b <= 'F' }
