package line

// place is where a [scanner] stands in an IEEE 488.2 message.
type place uint8

const (
	atUnit            place = iota // at the start, or after a semicolon
	inHeader                       // in a unit's first word
	atElement                      // after a header and a space, or after a comma
	inText                         // in an element that is no block
	inString                       // between quotes
	afterString                    // where the same quote again means a literal one
	afterHash                      // after a # that may begin a block
	inLength                       // in a block's length
	inBinaryLength                 // in the two bytes after #A
	inBracketedLength              // after #(
	afterHashI                     // after #I, which may begin a word
	inBlock                        // in a block's data
	afterBlock                     // after a block, and nothing else but CR and LF
	indefinite                     // after #0 or #I
)

// scanner finds the strings, blocks and queries of one message. It never looks
// back, so the message may arrive in pieces or be discarded as it goes.
type scanner struct {
	littleEndian bool // the order of a binary length

	place  place
	quote  byte // that opened the string
	digits int  // still to come of a block's length
	left   int  // still to come of a block's data
	strays int  // CRs and LFs since the block ended

	binaryLength bool // the last block began with #A

	lineBreaks  int  // terminators in the string
	atLineBreak bool // the string so far ends in a terminator

	hasNUL bool  // outside the data of blocks
	fault  error // why the message's end cannot be trusted

	semicolons int
	queries    int  // units with a question mark
	asked      bool // this unit has one
}

// reset begins on the next message.
func (s *scanner) reset() { *s = scanner{littleEndian: s.littleEndian} }

// inData reports whether the next byte may be anything.
func (s *scanner) inData() bool { return s.place == inBlock || s.place == inBinaryLength }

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
	s.place, s.strays = inBlock, 0
	if s.left == 0 {
		s.place = afterBlock
	}
}

// stepHeader takes b if it continues the header of a block.
func (s *scanner) stepHeader(b byte) bool {
	switch {
	case s.place == afterHash:
		return s.stepHash(b)
	case s.place == afterHashI && !isWord(b):
		s.place = indefinite
	case s.place == inBracketedLength && isDigit(b):
		s.left = addDigit(s.left, b)
		s.digits++
	case s.place == inBracketedLength && b == ')' && s.digits > 0:
		s.enterBlock()
		if s.left > maxSize {
			s.fault = errBlockHuge
		}
	case s.place == inLength && isDigit(b):
		s.left = s.left*10 + int(b-'0')
		s.countDigit()
	case s.place == inBinaryLength && s.littleEndian:
		s.left = s.left>>8 | int(b)<<8
		s.countDigit()
	case s.place == inBinaryLength:
		s.left = s.left<<8 | int(b)
		s.countDigit()
	default:
		return false
	}
	return true
}

// stepHash takes b if it says which kind of block a # begins.
func (s *scanner) stepHash(b byte) bool {
	s.left, s.digits, s.binaryLength = 0, 0, b == 'A'
	switch {
	case b == '0':
		s.place = indefinite
	case isDigit(b):
		s.place, s.digits = inLength, int(b-'0')
	case b == 'A': // HP's
		s.place, s.digits = inBinaryLength, 2
	case b == 'I': // HP's
		s.place = afterHashI
	case b == '(': // Rohde & Schwarz's
		s.place = inBracketedLength
	default:
		return false
	}
	return true
}

func (s *scanner) countDigit() {
	s.digits--
	if s.digits == 0 {
		s.enterBlock()
	}
}

func (s *scanner) step(b byte) {
	s.hasNUL = s.hasNUL || b == 0 && !s.inData()
	s.atLineBreak = s.atLineBreak && isStray(b)
	switch {
	case s.place == inString:
		if b == s.quote {
			s.place = afterString
		}
	case s.stepHeader(b):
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
