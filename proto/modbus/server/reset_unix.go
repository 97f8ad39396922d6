//go:build unix

package server

import (
	"io"
	"syscall"
)

// awaitReset waits until a socket has an error or is closed, and returns why. A read
// would only report the end of the input again. For a transport that is not a socket it
// returns nil at once.
func awaitReset(transport io.Closer) error {
	socket, ok := transport.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var code int
	if err := raw.Read(func(fd uintptr) bool {
		code, err = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_ERROR)
		return code != 0 || err != nil
	}); err != nil || code == 0 {
		return err
	}
	return syscall.Errno(code)
}
