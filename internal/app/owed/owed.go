//go:build linux

// Package owed passes what a device still owes from one process to the next.
//
// A reply can come after the command that asked for it has exited, and the next command
// on that link would take it for its own. So a command leaves a note, which holds
// linux.Device.Owed, and the next one gives that to the driver as linux.Options.Owed.
package owed

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/devsdk/devsdk/internal/address"
)

// maxAge is how long a note counts. After that its replies are taken as lost.
const maxAge = 5 * time.Minute

// Folder is where notes are kept. It is made when the first is left.
type Folder string

// UserFolder returns the folder that all of this user's commands share.
func UserFolder() Folder {
	// Under sudo the variable may still name the folder of the user who called it.
	runtime := os.Getenv("XDG_RUNTIME_DIR")
	if info, err := os.Stat(runtime); err == nil && filepath.IsAbs(runtime) && info.IsDir() && isOurs(info) {
		return Folder(filepath.Join(runtime, "devsdk"))
	}
	return Folder(filepath.Join(os.TempDir(), fmt.Sprint("devsdk-", os.Geteuid())))
}

// checkPrivate refuses a folder that another user could have made or filled, as anybody
// can under /tmp.
func (f Folder) checkPrivate() error {
	info, err := os.Lstat(string(f))
	if err != nil {
		return err
	}
	if !info.IsDir() || !isOurs(info) || info.Mode().Perm()&0o077 != 0 {
		return fmt.Errorf("%s is not a folder that only this user can open", f)
	}
	return nil
}

func isOurs(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

// Note is one link's place in a folder.
type Note struct {
	// Owed is what an earlier process left there, or nil.
	Owed []byte

	folder  Folder
	address string
	found   string // the path that Owed was read from
}

// Find returns the note of the link at an address. The file stays where it is, so it
// outlasts a process that cannot open the link or is killed.
func (f Folder) Find(address string) *Note {
	n := &Note{folder: f, address: address}
	if f.checkPrivate() != nil {
		return n
	}
	path := n.path()
	info, err := os.Stat(path)
	if err != nil {
		return n
	}
	// A note from the future means that the clock was set back.
	if time.Since(info.ModTime()).Abs() > maxAge {
		_ = os.Remove(path) // if that fails, it is passed over again next time
		return n
	}
	if owed, err := os.ReadFile(path); err == nil {
		n.Owed = owed
		n.found = path
	}
	return n
}

// Leave replaces the note with what the device owes now that it has closed.
func (n *Note) Leave(owed []byte) error {
	if len(owed) == 0 {
		n.remove()
		return nil
	}
	if err := n.write(owed); err != nil {
		return fmt.Errorf("a reply is still owed, and the next command on this link cannot be told: %w", err)
	}
	return nil
}

// remove spares a note that another process has left meanwhile, as one on a socket can.
func (n *Note) remove() {
	if now, err := os.ReadFile(n.found); err == nil && bytes.Equal(now, n.Owed) {
		_ = os.Remove(n.found) // a note too many costs only a fence
	}
}

// write renames a whole file into place, so that no reader sees half of one.
func (n *Note) write(owed []byte) error {
	if err := os.Mkdir(string(n.folder), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := n.folder.checkPrivate(); err != nil {
		return err
	}
	draft, err := os.CreateTemp(string(n.folder), "draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(owed)
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), n.path())
}

// path is worked out anew each time, since a daemon's port may appear after its start.
func (n *Note) path() string {
	sum := sha256.Sum256([]byte(realLink(n.address)))
	return filepath.Join(string(n.folder), fmt.Sprintf("owed-%x", sum[:16]))
}

// realLink returns what the addresses of one link have in common: the file behind any
// symbolic links, or the host and port, with no settings. It looks up no host name.
func realLink(typed string) string {
	a, err := address.Parse(typed)
	if err != nil {
		return typed
	}
	if a.Path != "" {
		return realPath(a.Path)
	}
	a.Host = strings.ToLower(a.Host)
	if ip, err := netip.ParseAddr(a.Host); err == nil {
		a.Host = ip.Unmap().String()
	}
	switch a.Kind {
	case address.Listen: // where the settings say which of the callers is meant
		return a.String()
	case address.UDP:
		return "udp://" + a.HostPort()
	}
	return "tcp://" + a.HostPort()
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
