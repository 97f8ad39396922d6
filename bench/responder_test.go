//go:build linux

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The work: read holding registers 0 to 9 of unit 1, which hold 0 to 9.
const (
	registers   = 10
	requestSize = 12
	replySize   = 9 + 2*registers
)

var (
	requestFrame = [requestSize]byte{0, 0, 0, 0, 0, 6, 1, 3, 0, 0, 0, registers}
	replyFrame   = [replySize]byte{0, 0, 0, 0, 0, replySize - 6, 1, 3, 2 * registers, 0, 0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 8, 0, 9}

	errWrongReply = errors.New("wrong reply")
)

// roleVariable makes this binary one of the roles. Each prints its address, and serves
// until its standard input closes.
const roleVariable = "DEVSDK_BENCH_ROLE"

var roles = map[string]func() error{"responder": respond, "devsdk": serveOurs, "simonvetter": serveSimonvetter}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		log.Fatal(role())
	}
	os.Exit(m.Run())
}

// startResponder runs this binary again as the device, so that its time is not
// counted as the client's.
func startResponder(tb testing.TB) (address string) {
	return startChild(tb, inRole("responder"))
}

func inRole(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

// startChild runs a server until the test ends.
func startChild(tb testing.TB, cmd *exec.Cmd) (address string) {
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(tb, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() { require.NoError(tb, errors.Join(stdin.Close(), cmd.Wait())) })
	address, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(tb, err)
	return strings.TrimSpace(address)
}

// respond serves every connection from one thread, with one write for all the
// requests of one read. It exits when its standard input closes.
func respond() error {
	runtime.LockOSThread()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	r := responder{listener: int(file.Fd()), partial: map[int][]byte{}}
	if r.epoll, err = unix.EpollCreate1(0); err != nil {
		return err
	}
	err = errors.Join(r.watch(0), r.watch(r.listener))
	fmt.Println(listener.Addr())

	for events := make([]unix.EpollEvent, 256); err == nil; {
		n, _ := unix.EpollWait(r.epoll, events, -1) // negative when interrupted
		for _, e := range events[:max(n, 0)] {
			err = errors.Join(err, r.serve(int(e.Fd)))
		}
	}
	return err
}

type responder struct {
	epoll, listener int
	partial         map[int][]byte // a request's first bytes, in the rare case of a split
	in              [64 << 10]byte
	out             []byte
}

func (r *responder) watch(fd int) error {
	return unix.EpollCtl(r.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (r *responder) serve(fd int) error {
	switch fd {
	case 0:
		os.Exit(0)
	case r.listener:
		conn, _, err := unix.Accept(fd)
		return errors.Join(err, unix.SetsockoptInt(conn, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), r.watch(conn))
	}
	had := copy(r.in[:], r.partial[fd])
	delete(r.partial, fd)
	n, _ := unix.Read(fd, r.in[had:])
	if n <= 0 {
		return unix.Close(fd)
	}
	in := r.in[:had+n]
	for r.out = r.out[:0]; len(in) >= requestSize; in = in[requestSize:] {
		r.out = append(append(r.out, in[:2]...), replyFrame[2:]...)
	}
	if len(in) > 0 {
		r.partial[fd] = append([]byte(nil), in...)
	}
	_, _ = unix.Write(fd, r.out) // a client that has gone is seen by the next read
	return nil
}
