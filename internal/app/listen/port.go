//go:build linux

// Package listen is where a daemon's clients come from: a TCP or TLS listener, or a serial
// port. A mistake in an address gives an error that wraps core.ErrInvalid.
package listen

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/linux"
)

const (
	modbusPort  = 502
	reopenPause = 500 * time.Millisecond
)

// Parse reads the address of a gateway, and opens no port.
func Parse(where string) (address.Address, error) {
	plain, plainErr := ParseTCP(where)
	if plainErr == nil || !strings.Contains(where, "/") {
		return plain, plainErr
	}
	a, err := address.ParseListen(address.WithPort(where, modbusPort))
	if err == nil && a.Kind != address.TLS && a.Kind != address.Serial {
		err = plainErr
	}
	return a, err
}

// Port is a listener, or else a serial port.
type Port struct {
	Name string // its address, with the port that it really has

	listener      net.Listener
	authenticates bool // clients need a certificate
	serial        *linux.SerialPort
}

// Open opens the port at an address from [Parse].
func Open(ctx context.Context, a address.Address) (*Port, error) {
	if a.Kind == address.Serial {
		port, err := linux.OpenSerial(ctx, a.String())
		if err != nil {
			return nil, err
		}
		return &Port{Name: a.String(), serial: port}, nil
	}
	if a.Kind == address.TLS {
		if _, err := a.Security.ServerConfig(); err != nil {
			return nil, err
		}
	}
	l, err := TCP(a.HostPort())
	if err != nil {
		return nil, err
	}
	if a.Kind == address.TLS {
		// The files are read for each client, so that they can be renewed.
		l = tls.NewListener(l, &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return a.Security.ServerConfig() }})
	}
	return &Port{Name: l.Addr().String(), listener: l, authenticates: a.Security.CA != ""}, nil
}

// IsSerial reports whether the port is a serial one.
func (p *Port) IsSerial() bool { return p.listener == nil }

// IsLoopback reports whether only this machine can connect.
func (p *Port) IsLoopback() bool {
	return !p.IsSerial() && p.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
}

// IsPublic reports whether other machines can connect, and need no certificate.
func (p *Port) IsPublic() bool { return !p.IsSerial() && !p.IsLoopback() && !p.authenticates }

// Serve runs until ctx ends. A serial port that is unplugged is opened again.
func (p *Port) Serve(ctx context.Context, g *gateway.Gateway, log *slog.Logger) error {
	if !p.IsSerial() {
		return g.Serve(ctx, p.listener)
	}
	log = logthrottle.New(log)
	for err := g.ServeStream(ctx, p.serial); ctx.Err() == nil; {
		log.Warn("the clients' port is down", "cause", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reopenPause):
		}
		var port *linux.SerialPort
		if port, err = linux.OpenSerial(ctx, p.Name); err == nil {
			log.Info("the clients' port is back")
			err = g.ServeStream(ctx, port)
		}
	}
	return nil
}

// Close releases the port, as the end of [Port.Serve] does.
func (p *Port) Close() {
	if p.IsSerial() {
		p.serial.Close()
	} else {
		p.listener.Close()
	}
}
