package line

// place is where a [scanner] stands in an IEEE 488.2 message.
type place uint8

const (
	atUnit      place = iota // at the start, or after a semicolon
	inHeader                 // in a unit's first word
	atElement                // after a header and a space, or after a comma
	inText                   // in an element that is no block
	inString                 // between quotes
	afterString              // where the same quote again means a literal one
	afterHash                // after a # that may begin a block
	inLength                 // in a block's length
	inBlock                  // in a block's data
	afterBlock               // after a block, and nothing else but CR and LF
	indefinite               // after #0
)

// scanner finds the strings, blocks and queries of one message. It never looks
// back, so the message may arrive in pieces or be discarded as it goes.
type scanner struct {
	place  place
	quote  byte // that opened the string
	digits int  // still to come of a block's length
	left   int  // still to come of a block's data
	strays int  // since the block ended

	lineBreaks  int  // terminators in the string
	atLineBreak bool // one was the last thing in it

	hasNUL bool  // outside the data of blocks
	fault  error // why the message's end cannot be trusted

	semicolons int
	queries    int  // units with a question mark
	asked      bool // this unit has one
}

// feed takes the first byte of in, or all that it has of a block's data, and
// returns how many bytes that was.
func (s *scanner) feed(in []byte) int {
	if s.place != inBlock {
		s.step(in[0])
		return 1
	}
	n := min(len(in), s.left)
	s.left -= n
	s.enterBlock()
	return n
}

func (s *scanner) enterBlock() {
	if s.place, s.strays = inBlock, 0; s.left == 0 {
		s.place = afterBlock
	}
}

// breakLine takes a terminator inside a string.
func (s *scanner) breakLine() { s.lineBreaks, s.atLineBreak = s.lineBreaks+1, true }

func (s *scanner) step(b byte) {
	s.hasNUL, s.atLineBreak = s.hasNUL || b == 0, s.atLineBreak && isStray(b)
	switch {
	case s.place == inString:
		if b == s.quote {
			s.place = afterString
		}
	case s.place == afterHash && b == '0':
		s.place = indefinite
	case s.place == afterHash && isDigit(b):
		s.place, s.digits, s.left = inLength, int(b-'0'), 0
	case s.place == inLength && isDigit(b):
		s.left = s.left*10 + int(b-'0')
		if s.digits--; s.digits == 0 {
			s.enterBlock()
		}
	case s.place == afterBlock && (b == '\r' || b == '\n'):
		s.strays++
	case s.place == afterString && b == s.quote:
		s.place = inString
	default:
		s.checkSeparator(b)
		s.place = s.syntax(b)
	}
}

// checkSeparator looks at the byte after an element that may have swallowed a
// terminator. Anything but a separator shows that its end was misjudged.
func (s *scanner) checkSeparator(b byte) {
	switch {
	case b == ',' || b == ';':
	case s.place == afterBlock:
		s.fault = errBlockLength
	case s.place == afterString && s.lineBreaks > 0 && !isBlank(b):
		s.fault = errOpenString
	}
}

// syntax returns the place after b, which is outside strings and blocks.
func (s *scanner) syntax(b byte) place {
	if b == '?' && !s.asked {
		s.asked = true
		s.queries++
	}
	fresh := s.place == atUnit || s.place == atElement
	switch {
	case b == ';':
		s.semicolons++
		s.asked = false
		return atUnit
	case b == ',', isBlank(b) && s.place == inHeader:
		return atElement
	case isBlank(b) && fresh:
		return s.place
	case b == '#' && fresh:
		return afterHash
	case (b == '"' || b == '\'') && fresh: // elsewhere it means inches, or is an apostrophe
		s.quote, s.lineBreaks = b, 0
		return inString
	case s.place == atUnit && (isLetter(b) || b == ':' || b == '*'),
		s.place == inHeader && (isWord(b) || b == ':' || b == '?'):
		return inHeader
	}
	return inText
}
