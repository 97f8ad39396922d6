//go:build linux

package host

// layer is a protocol that lies between the link and a socket, as TLS and telnet do.
// It shakes hands off the owner, and returns the session that then runs on it.
type layer func(h *handshake) (session, error)

// session is a layer on one connection. It never blocks, and works on the
// connection's buffers.
type session interface {
	// decode uses up input from the socket. It appends the link's bytes to plain, and
	// any answers of its own to out.
	decode(in []byte) error

	// partial reports whether bytes for the link may have begun to arrive.
	partial() bool

	// encode appends the link's bytes to out.
	encode(plain []byte) error

	// cut is told that a write of plain ended when the socket had taken only so many
	// of the bytes that encode made. It returns how much of plain counts as written,
	// and how many encoded bytes stand for that; those must all be sent, and the others
	// are dropped. After an error nothing more may be sent.
	cut(plain []byte, taken int) (written, encoded int, err error)

	// goodbye appends to out what ends the session in good order.
	goodbye()
}

// buffers are a session's output in both directions.
type buffers struct {
	plain []byte // for the link
	out   []byte // for the socket
}
