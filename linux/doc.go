//go:build linux

// Package linux commands devices over serial ports and sockets. Every command
// gets exactly one ending, and never another command's reply.
//
// [Open] gives one device for blocking calls to [Device.Do]. A daemon makes a
// [Loop], opens its devices on it and uses [Device.Submit], whose events come as
// callbacks. One goroutine per loop, the owner, is pinned to its thread, makes
// every decision and runs every callback. It drives io_uring, or epoll where
// io_uring is not to be had.
//
// Every method may be called from any goroutine. From a callback, those that
// would wait for the same loop return [core.ErrOwnerContext].
//
// Inside a bubble of testing/synctest a loop runs on virtual time, with no option set,
// and its addresses lead to the loopback devices of that bubble.
//
// An address is one of
//
//	tcp://host:port, or host:port
//	udp://host:port
//	tls://host:port?ca=FILE&cert=FILE&key=FILE
//	telnet://host:port
//	rfc2217://host:port?baud=9600&parity=even
//	listen://host:port, for a device that dials in; a [Listener] serves many
//	unix:///path
//	serial:///dev/ttyUSB0?baud=9600&data=8&parity=even&stop=1, or /dev/ttyUSB0
//
// A serial port is 9600 8N1 unless told otherwise, and also takes rtscts, dtr
// and rs485, each on or off. RFC 2217 takes the same keys but rs485. TLS is verified
// by default, and can also be set up by [Options.TLS]. [Options.Dial] puts a
// connection of your own, as through SSH, in the place of the driver's.
package linux
