//go:build linux

package cli

import (
	"bytes"
	"context"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/owed"
	"github.com/devsdk/devsdk/linux"
)

// OpenLink opens a device that starts from the replies that an earlier command was still
// owed. The function that it returns closes the device, and tells the next command likewise.
func OpenLink(ctx context.Context, address string, o linux.Options) (dev *linux.Device, closeLink func(), err error) {
	note := owed.UserFolder().Find(address)
	o.Owed = note.Owed

	// An Open that fails returns no device, though a setup command's reply may be owed.
	var tried atomic.Pointer[linux.Device]
	o.OnState = func(d *linux.Device, _ core.State, _ error) { tried.Store(d) }
	dev, err = linux.Open(ctx, address, o)
	if err != nil {
		if d := tried.Load(); d != nil && d.Owed() != nil && !bytes.Equal(d.Owed(), note.Owed) {
			LeaveNote(note, d.Owed())
		}
		return nil, nil, err
	}
	return dev, func() {
		_ = dev.Close() // which fails only in a callback
		LeaveNote(note, dev.Owed())
	}, nil
}

// LeaveNote only warns if it cannot, since the command has done what it was asked to.
func LeaveNote(note *owed.Note, replies []byte) {
	if err := note.Leave(replies); err != nil {
		Warn(err)
	}
}
