//go:build linux

package host

import (
	"encoding/binary"
	"net"
	"syscall"
	"time"
)

const recordHeader = 5 // a type, a version and a length

// errNoInput is a temporary error, after which crypto/tls keeps what it has of a
// record and can be called again.
var errNoInput net.Error = syscall.EAGAIN

// tlsPipe is the connection that crypto/tls sees. It never gives it more than the
// rest of one record, so no whole record can lie unnoticed inside crypto/tls.
type tlsPipe struct {
	*buffers
	handshake *handshake // while reads and writes may block
	in        []byte     // input that has yet to be read

	header  [recordHeader]byte // of the record that is being read
	seen    int                // how much of that record has been read
	records int                // how many have been read whole
}

func (p *tlsPipe) Read(buf []byte) (n int, err error) {
	if len(p.in) == 0 {
		if p.handshake == nil {
			return 0, errNoInput
		}
		p.in, err = p.handshake.receive()
		if err != nil {
			return 0, err
		}
	}
	n = min(len(buf), len(p.in))
	if p.seen < recordHeader {
		copy(p.header[p.seen:], p.in[:n])
	}
	size := recordHeader + int(binary.BigEndian.Uint16(p.header[3:]))
	if p.seen+n < size { // as it is while the header is incomplete
		p.seen += n
	} else {
		n, p.seen = size-p.seen, 0
		p.records++
	}
	copy(buf, p.in[:n])
	p.in = p.in[n:]
	return n, nil
}

func (p *tlsPipe) Write(buf []byte) (int, error) {
	p.out = append(p.out, buf...)
	if p.handshake != nil {
		return len(buf), p.handshake.flush()
	}
	return len(buf), nil
}

func (*tlsPipe) Close() error                     { return nil }
func (*tlsPipe) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*tlsPipe) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*tlsPipe) SetDeadline(time.Time) error      { return nil }
func (*tlsPipe) SetReadDeadline(time.Time) error  { return nil }
func (*tlsPipe) SetWriteDeadline(time.Time) error { return nil }
