//go:build linux

package field

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
)

// openError returns the result of an Open, whose connection is given to serve. An
// address has HOST in place of the bench's.
func (b *bench) openError(address string, o linux.Options, serve func(net.Conn)) error {
	served := make(chan struct{})
	go func() {
		defer close(served)
		if conn, err := b.listener.Accept(); err == nil {
			defer conn.Close()
			serve(conn)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	o.Backend, o.ConnectTimeout, o.NoReconnect = b.backend, cmp.Or(o.ConnectTimeout, ample), true
	dev, err := linux.Open(testrig.Context(b), strings.Replace(address, "HOST", b.address, 1), o)
	if err == nil {
		require.NoError(b, dev.Close())
	} else {
		require.NotContains(b, err.Error(), "\n")
	}
	testrig.Next(b, served)
	return err
}

func serveTLS(config *tls.Config) func(net.Conn) {
	return func(conn net.Conn) { _ = tls.Server(conn, config).Handshake() }
}

func TestEachCertificateFaultIsOneClearLineFromOpen(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		ca, other := testcert.NewCA(b, "site"), testcert.NewCA(b, "other")
		good, trusting := ca.Issue(b), "?ca="+ca.File
		for _, c := range []struct {
			server     testcert.Cert
			keys, want string
		}{
			{other.Issue(b), ca.Keys(good), `the device's certificate is signed by an unknown authority, "CN=other"`},
			{ca.IssueExpired(b), ca.Keys(good), "the device's certificate expired on 2020-01-01"},
			{good, ca.Keys(good) + "&servername=x", `is for ["plc.test" "127.0.0.1"], not "x"`},
			{good, trusting, "the device requires a client certificate, and none was given"},
			{good, ca.Keys(other.Issue(b)), "the device refused the client certificate"},
			{good, ca.Keys(ca.IssueExpired(b)), "refused the client certificate, which expired on 2020-01-01"},
			{good, "?ca=" + good.KeyFile, "holds no certificate"},
			{good, trusting + "&cert=" + good.File + ".missing", "no such file"},
		} {
			for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
				config := ca.Server(b)
				config.Certificates[0], config.MaxVersion = c.server.Certificate, version
				// The delay gives the server's verdict as much more time.
				config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { time.Sleep(3 * brief); return nil, nil }
				err := b.openError("tls://HOST"+c.keys, linux.Options{}, serveTLS(config))
				require.ErrorIs(b, err, core.ErrLinkDown, c.want)
				require.ErrorContains(b, err, c.want)
			}
		}
	})
}

func TestTLSIsVerifiedUnlessToldOtherwise(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		ca := testcert.NewCA(b, "site")
		own, config := ca.Issue(b), ca.Server(b)
		o := linux.Options{TLS: &tls.Config{Certificates: []tls.Certificate{own.Certificate}}}
		require.ErrorAs(b, b.openError("tls://HOST", o, serveTLS(config)), new(x509.UnknownAuthorityError))
		require.NoError(b, b.openError("tls://HOST?verify=off", o, serveTLS(config)))
		o.TLS.RootCAs = ca.Pool()
		require.NoError(b, b.openError("tls://HOST?servername=plc.test", o, serveTLS(config)))
		config.SessionTicketsDisabled = true // so nothing says that the client was accepted
		require.NoError(b, b.openError("tls://HOST", o, serveTLS(config)))
	})
}

func TestOptionsThatAnAddressWouldIgnoreAreRefused(t *testing.T) {
	require.ErrorContains(t, linux.Check("plc:802", linux.Options{TLS: new(tls.Config)}), "needs a tls:// address")
	require.ErrorIs(t, linux.Check("/dev/ttyS0", linux.Options{Dial: new(net.Dialer).DialContext}), core.ErrInvalid)
}

func TestCertificateFilesAreReadAtEachConnect(t *testing.T) {
	on(t, mbTCP.via(viaTLS), func(b *bench) {
		b.open(linux.Options{})
		ca := testcert.NewCA(b, "renewed")
		own, config := ca.Issue(b), ca.Server(b)
		_, query, _ := strings.Cut(b.address, "?")
		keys, err := url.ParseQuery(query)
		require.NoError(b, err)
		for key, file := range map[string]string{"ca": ca.File, "cert": own.File, "key": own.KeyFile} {
			require.NoError(b, os.Rename(file, keys.Get(key)))
		}
		b.layer = func(conn net.Conn) (net.Conn, error) {
			server := tls.Server(conn, config)
			return server, server.Handshake()
		}
		b.hangUp()
		b.ask(pointA).served()
	})
}

func TestTLSEndsWithCloseNotifyAndNoReset(t *testing.T) {
	on(t, mbTCP.via(viaTLS), func(b *bench) {
		b.open(linux.Options{})
		b.ask(pointA).served()
		require.NoError(b, b.dev.Close())
		last, err := io.ReadAll(b.raw().far)
		require.NoError(b, err)
		require.Len(b, last, 5+2+1+16, "a header, an alert, its type and a tag")
	})
}

func TestReplyBeforeCloseNotifyIsDelivered(t *testing.T) {
	on(t, mbTCP.via(viaTLS), func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		b.send(c.heard())
		require.NoError(b, b.far.(layered).Conn.(*tls.Conn).CloseWrite()) // the socket stays open
		c.right()
		b.reconnected()
	})
}

func TestHandshakeIsBounded(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		o, silent := linux.Options{ConnectTimeout: 2 * patient}, func(net.Conn) {}
		require.ErrorContains(b, b.openError("tls://HOST", o, silent), "the handshake timed out")
		require.Regexp(b, "does not speak RFC 2217|timed out", b.openError("rfc2217://HOST", o, silent))
		require.NoError(b, b.openError("telnet://HOST", linux.Options{}, silent))
		require.ErrorContains(b, b.openError("tls://HOST", linux.Options{}, func(conn net.Conn) {
			_, _ = io.WriteString(conn, "Welcome\r\n")
		}), "does not speak TLS")
	})
}

func TestStopInterruptsAHandshakeThatIsStuckInTheUsersCode(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		stuck, config := make(chan struct{}), testcert.NewCA(b, "site").Server(b)
		var err error
		b.dev, err = b.loop.Open("tls://"+b.address, linux.Options{ConnectTimeout: ample, TLS: &tls.Config{
			InsecureSkipVerify: true,
			VerifyConnection: func(tls.ConnectionState) error {
				close(stuck)
				<-b.Context().Done()
				return nil
			},
		}})
		require.NoError(b, err)
		b.accept()
		failed := make(chan error, 1)
		go func() { failed <- tls.Server(b.far.(net.Conn), config).Handshake() }()
		testrig.Next(b, stuck)
		require.NoError(b, b.dev.StopWait(testrig.Context(b)))
		require.NotErrorIs(b, testrig.Next(b, failed), os.ErrDeadlineExceeded)
	})
}

func TestRFC2217SettingsAreSentAndChecked(t *testing.T) {
	on(t, rtuTCP, func(b *bench) {
		const address = "rfc2217://HOST?baud=255&data=7&parity=even&stop=2&rtscts=on&dtr=off"
		line := func(plus byte, parity string) string {
			return comPort(plus+1, "\x00\x00\x00\xff\xff") + comPort(plus+2, "\x07") + comPort(plus+3, parity) +
				comPort(plus+4, "\x02") + comPort(plus+5, "\x03") + comPort(plus+5, "\x09")
		}
		open := func(script ...string) error {
			return b.openError(address, linux.Options{}, func(conn net.Conn) {
				_, err := telnetServer(append([]string{telnetOffers + "\xff\xfb\x2c"}, script...)...)(conn)
				assert.NoError(b, err)
			})
		}
		require.NoError(b, open("\xff\xfd\x2c", line(0, "\x03"), line(100, "\x03")))
		require.ErrorContains(b, open("\xff\xfd\x2c", line(0, "\x03"), line(100, "\x01")), "has parity=none, and not even")
		require.ErrorContains(b, open("\xff\xfe\x2c"), "does not speak RFC 2217")
	})
}

func TestRFC2217LinkFailsWhenTheServerChangesItsLine(t *testing.T) {
	on(t, rtuTCP.via(viaRFC2217), func(b *bench) {
		b.open(linux.Options{})
		c := b.ask(pointA)
		c.heard()
		b.raw().send(comPort(101, "\x00\x00\x25\x80"))
		require.ErrorContains(b, c.ends(core.Failed, core.ErrLinkDown).Err, "baud=9600, and not 115200")
	})
}

func TestDialIsGivenTheAddressAndItsErrorComesBack(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, backend linux.Backend) {
		refused, path := errors.New("no tunnel"), "/run/far.sock"
		for address, want := range map[string]string{"tls://plc.test:802": "tcp plc.test:802", "unix://" + path: "unix " + path} {
			_, err := linux.Open(testrig.Context(t), address, linux.Options{Backend: backend, Dial: func(_ context.Context, network, address string) (net.Conn, error) {
				assert.Equal(t, want, network+" "+address)
				return nil, refused
			}})
			require.ErrorIs(t, err, refused)
		}
	})
}

func TestDialThatIgnoresItsContextIsAbandoned(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, backend linux.Backend) {
		near, far := net.Pipe()
		require.NoError(t, far.SetDeadline(time.Now().Add(testrig.Patience)))
		released := make(chan struct{})
		_, err := linux.Open(testrig.Context(t), "plc.test:502", linux.Options{
			Backend: backend, ConnectTimeout: brief, NoReconnect: true,
			Dial: func(context.Context, string, string) (net.Conn, error) { <-released; return near, nil },
		})
		require.ErrorContains(t, err, "connect timed out")
		close(released)
		_, err = far.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	})
}

// inverting embeds a socket, whose own bytes are not the connection's.
type inverting struct{ *net.TCPConn }

func invert(p []byte) []byte {
	for i := range p {
		p[i] = ^p[i]
	}
	return p
}

func (c inverting) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	return len(invert(p[:n])), err
}

func (c inverting) Write(p []byte) (int, error) { return c.TCPConn.Write(invert(slices.Clone(p))) }

func TestDialledConnectionThatEmbedsASocketIsNotBypassed(t *testing.T) {
	on(t, mbTCP, func(b *bench) {
		b.layer = func(conn net.Conn) (net.Conn, error) { return inverting{conn.(*valve).TCPConn}, nil }
		b.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			socket, _ := conn.(*net.TCPConn)
			return inverting{socket}, err
		}
		b.open(linux.Options{})
		b.ask(pointA).served()
	})
}

func TestCommandWithoutAReplyLeavesBeforeAClose(t *testing.T) {
	each(t, over(carriers, scpiTCP), func(b *bench) {
		b.open(linux.Options{})
		b.submit(0, "*RST").gives("")
		require.NoError(b, b.dev.Close())
		b.expect("*RST\n")
		b.expectHangUp()
	})
}
