//go:build linux

package host

import (
	"crypto/tls"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/address"
)

// In TLS 1.3 a client's handshake is over before the server has seen its certificate.
// A server that refuses it says so, and one that accepts it sends a session ticket or
// nothing. So an open waits this long for a record, beyond twice the handshake's time.
const (
	verdictOnCertificate = 250 * time.Millisecond
	verdictOnNone        = 2 * time.Second // a refusal is all but certain
)

var errRecordStuck = errors.New("the device took no more bytes by a request's deadline, and a TLS record cannot be taken back")

func newTLS(a address.Address, s Settings) kind {
	k := newTCP(a, s)
	k.layer = func(h *handshake) (session, error) {
		config, err := tlsConfig(a, s.TLS)
		if err != nil {
			return nil, err
		}
		return startTLS(h, config)
	}
	return k
}

// tlsSession runs crypto/tls on buffers.
type tlsSession struct {
	conn   *tls.Conn
	pipe   tlsPipe
	client clientCertificate
	unread bool // conn may have plaintext left
}

func startTLS(h *handshake, config *tls.Config) (session, error) {
	s := &tlsSession{pipe: tlsPipe{buffers: &h.buffers, handshake: h}}
	s.client.watch(config)
	s.conn = tls.Client(&s.pipe, config)
	began := time.Now()
	err := s.conn.Handshake()
	s.pipe.handshake = nil
	if err == nil {
		err = s.awaitVerdict(h, 2*time.Since(began))
	}
	if err != nil {
		return nil, s.client.explainHandshake(err)
	}
	return s, nil
}

func (s *tlsSession) awaitVerdict(h *handshake, allowance time.Duration) error {
	before := s.pipe.records
	if err := s.decode(s.pipe.in); err != nil { // what came with the end of the handshake
		return err
	}
	if !s.client.asked || s.conn.ConnectionState().Version < tls.VersionTLS13 {
		return h.flush()
	}
	limit := verdictOnCertificate
	if s.client.sent == nil {
		limit = verdictOnNone
	}
	return h.await(s, limit+allowance, func() bool { return s.pipe.records > before })
}

// decode also deals with session tickets and key updates, which crypto/tls does as it
// reads. The answer to a key update thus gets its place in out among the records.
func (s *tlsSession) decode(in []byte) error {
	p := &s.pipe
	for p.in = in; len(p.in) > 0 || s.unread; {
		p.plain = slices.Grow(p.plain, 1<<10)
		room := p.plain[len(p.plain):cap(p.plain)]
		n, err := s.conn.Read(room)
		p.plain, s.unread = p.plain[:len(p.plain)+n], n == len(room)
		switch {
		case err == nil || errors.Is(err, errNoInput):
		case errors.Is(err, io.EOF): // close_notify
			return err
		default:
			return s.client.explainAlert(err)
		}
	}
	return nil
}

func (s *tlsSession) partial() bool { return s.pipe.seen > 0 }

func (s *tlsSession) encode(plain []byte) error {
	_, err := s.conn.Write(plain)
	return err
}

// cut gives up the connection. A record has used up its sequence number, so none can
// follow unless it is sent, and then its requests would arrive after their deadline.
// The peer can read no part of a record that is never finished, so nothing was written.
func (*tlsSession) cut([]byte, int) (written, encoded int, err error) { return 0, 0, errRecordStuck }

func (s *tlsSession) goodbye() { _ = s.conn.CloseWrite() } // the pipe takes any write
