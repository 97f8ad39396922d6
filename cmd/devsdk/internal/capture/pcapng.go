package capture

import (
	"bufio"
	"encoding/binary"
	"math"
	"time"
)

// The numbers are those of draft-ietf-opsawg-pcapng.
const (
	sectionBlock   = 0x0A0D0D0A
	interfaceBlock = 1
	packetBlock    = 6 // the enhanced kind, which can have comments

	endOfOptions      = 0
	commentOption     = 1
	nameOption        = 2 // of an interface
	applicationOption = 4 // of a section
	resolutionOption  = 9 // of an interface's times

	byteOrderMagic = 0x1A2B3C4D
	rawIPLink      = 101
	nanoseconds    = "\x09" // 10 to the power of -9
)

var little = binary.LittleEndian

// pcapng writes the blocks of a capture file. Its methods return no error, because
// a bufio.Writer writes nothing after its first one, and Flush returns that.
type pcapng struct{ *bufio.Writer }

type option struct {
	code  uint16
	value string
}

// section begins the file.
func (f pcapng) section(application string) {
	body := little.AppendUint32(nil, byteOrderMagic)
	body = little.AppendUint16(body, 1)              // major version
	body = little.AppendUint16(body, 0)              // minor version
	body = little.AppendUint64(body, math.MaxUint64) // the length is not known
	f.block(sectionBlock, body, option{applicationOption, application})
}

// addInterface describes the next interface. They are numbered from 0.
func (f pcapng) addInterface(name string) {
	body := little.AppendUint16(nil, rawIPLink)
	body = little.AppendUint16(body, 0) // reserved
	body = little.AppendUint32(body, 0) // no packet is cut short
	f.block(interfaceBlock, body, option{nameOption, name}, option{resolutionOption, nanoseconds})
}

func (f pcapng) packet(index int, at time.Time, data []byte, comments []string) {
	body := little.AppendUint32(nil, uint32(index))
	body = little.AppendUint32(body, uint32(at.UnixNano()>>32))
	body = little.AppendUint32(body, uint32(at.UnixNano()))
	body = little.AppendUint32(body, uint32(len(data))) // as captured
	body = little.AppendUint32(body, uint32(len(data))) // as sent
	var options []option
	for _, comment := range comments {
		options = append(options, option{commentOption, comment})
	}
	f.block(packetBlock, append(body, data...), options...)
}

// block has its size at both ends, so that a file can be read backwards.
func (f pcapng) block(blockType uint32, body []byte, options ...option) {
	if len(options) > 0 {
		options = append(options, option{code: endOfOptions})
	}
	body = padded(body)
	for _, o := range options {
		body = little.AppendUint16(body, o.code)
		body = little.AppendUint16(body, uint16(len(o.value)))
		body = padded(append(body, o.value...))
	}
	size := uint32(len(body) + 12) // with the type and both sizes
	head := little.AppendUint32(nil, blockType)
	_, _ = f.Write(little.AppendUint32(head, size))
	_, _ = f.Write(little.AppendUint32(body, size))
}

// padded adds zeros up to a multiple of four bytes.
func padded(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }
