//go:build linux

package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/capture"
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
)

// readerPoll is how often a named pipe is tried. A blocking open would outlast Ctrl-C.
const readerPoll = 50 * time.Millisecond

// capturing is the file of the process's one command, once that has opened it.
var capturing *capture.File

// Capture is --capture.
type Capture struct{ path string }

// AddFlag adds it to a table.
func (c *Capture) AddFlag(t *config.Table) {
	config.Add(t, &c.path, "capture", "file", parseCapturePath, "write the traffic to this pcapng file, for Wireshark")
}

func parseCapturePath(path string) (string, error) {
	if path == "" || path == "-" {
		return "", errors.New("want the name of a file or of a named pipe")
	}
	return path, nil
}

// Streams opens the file, and returns a function that adds a link to it. That is nil
// if no capture was asked for.
func (c *Capture) Streams(ctx context.Context, p *config.Protocol) (func(name string) *capture.Stream, error) {
	if c.path == "" {
		return nil, nil
	}
	out, err := createCapture(ctx, c.path)
	if err != nil {
		return nil, fmt.Errorf("--capture: %w", err)
	}
	capturing = capture.New(out)
	framing := map[config.ProtoName]capture.Framing{
		config.ModbusTCP: capture.ModbusTCP, config.ModbusRTU: capture.ModbusRTU, config.ModbusASCII: capture.ModbusASCII,
	}[p.Name]
	if framing == capture.ModbusRTU && p.RTU.SwapCRC {
		framing = capture.ModbusRTUSwapped
	}
	return func(name string) *capture.Stream { return capturing.Stream(name, framing, p.Widths()) }, nil
}

// createCapture opens a named pipe, once it has a reader, or else a file, which it empties
// unless another capture is going there.
func createCapture(ctx context.Context, path string) (*os.File, error) {
	for {
		// It has whatever TLS hid, so only its owner may read it.
		out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NONBLOCK, 0o600)
		info, statErr := os.Stat(path)
		switch {
		case statErr != nil:
			return out, err
		case err == nil && info.Mode().IsRegular():
			if err := claim(out); err != nil {
				return nil, errors.Join(err, out.Close())
			}
			return out, nil
		case !errors.Is(err, unix.ENXIO) || info.Mode().Type() != os.ModeNamedPipe:
			return out, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("stopped before %s had a reader", path)
		case <-time.After(readerPoll):
		}
	}
}

// claim locks a file and empties it. A file system that has no locks is no obstacle.
func claim(file *os.File) error {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another command is writing to %s", file.Name())
	}
	return file.Truncate(0)
}

// deviceTap returns the tap for any number of devices on any number of loops, or nil.
func (c *Capture) deviceTap(ctx context.Context, p *config.Protocol) (func(*linux.Device, linux.Traffic, []byte), error) {
	newStream, err := c.Streams(ctx, p)
	if newStream == nil {
		return nil, err
	}
	var mu sync.Mutex
	streams := map[*linux.Device]*capture.Stream{}
	return func(d *linux.Device, what linux.Traffic, data []byte) {
		mu.Lock()
		defer mu.Unlock()
		if streams[d] == nil {
			streams[d] = newStream(d.Address())
		}
		switch s := streams[d]; what {
		case linux.Connected:
			s.Connected()
		case linux.Sent:
			s.ToDevice(data)
		case linux.Received:
			s.FromDevice(data)
		}
	}, nil
}

// SimTap returns the tap for the built-in device, or nil.
func (c *Capture) SimTap(ctx context.Context, p *config.Protocol) (func() (received, sent func([]byte)), error) {
	newStream, err := c.Streams(ctx, p)
	if newStream == nil {
		return nil, err
	}
	return func() (received, sent func([]byte)) {
		s := newStream("sim")
		return s.ToDevice, s.FromDevice
	}, nil
}

// closeCapture finishes the capture of a command that has ended, if it made one.
func closeCapture() error {
	if capturing == nil {
		return nil
	}
	if err := capturing.Close(); err != nil {
		return fmt.Errorf("the capture is incomplete: %w", err)
	}
	return nil
}
