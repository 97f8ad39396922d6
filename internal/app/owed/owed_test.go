//go:build linux

package owed

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const plc = "plc:502"

var debt = []byte("a reply")

func newFolder(t *testing.T) Folder { return Folder(filepath.Join(t.TempDir(), "notes")) }

func TestANoteLastsUntilNothingIsOwed(t *testing.T) {
	f := newFolder(t)
	require.NoError(t, f.Find(plc).Leave(nil))
	require.NoDirExists(t, string(f))

	require.NoError(t, f.Find(plc).Leave(debt))
	for range 2 {
		require.Equal(t, debt, f.Find(plc).Owed)
	}
	require.NoError(t, f.Find(plc).Leave(nil))
	left, err := os.ReadDir(string(f))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAProcessThatIsOwedNothingSparesAnothersNote(t *testing.T) {
	f := newFolder(t)
	foundNone := f.Find(plc)
	require.NoError(t, f.Find(plc).Leave([]byte("an older reply")))
	foundOlder := f.Find(plc)
	require.NoError(t, f.Find(plc).Leave(debt))

	require.NoError(t, foundNone.Leave(nil))
	require.NoError(t, foundOlder.Leave(nil))
	require.Equal(t, debt, f.Find(plc).Owed)
}

func TestAnOldNoteIsIgnored(t *testing.T) {
	for age, want := range map[time.Duration][]byte{time.Minute: debt, maxAge + time.Second: nil, -time.Hour: nil} {
		f := newFolder(t)
		n := f.Find(plc)
		require.NoError(t, n.Leave(debt))
		require.NoError(t, os.Chtimes(n.path(), time.Time{}, time.Now().Add(-age)))
		assert.Equal(t, want, f.Find(plc).Owed, age)
	}
}

func TestEveryAddressOfALinkFindsItsNoteAndNoOther(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	require.NoError(t, os.WriteFile("ttyUSB0", nil, 0o600))
	require.NoError(t, os.Symlink("ttyUSB0", "by-id"))
	links := [][]string{
		{dir + "/ttyUSB0", dir + "/by-id", "./by-id", "serial://" + dir + "/by-id?baud=19200"},
		{dir + "/ttyUSB1"},
		{"plc:502", "tcp://PLC:502", "telnet://plc:502", "rfc2217://plc:502?baud=19200"},
		{"file://" + dir + "/rpmsg0", "file://./rpmsg0"},
		{"unixpacket://" + dir + "/socket"},
		{"plc:503"},
		{"udp://plc:502"},
		{"[::1]:502", "[0:0::1]:502"},
		{"listen://:502?id=a"},
		{"listen://:502?id=b"},
	}
	f := newFolder(t)
	for _, addresses := range links {
		require.NoError(t, f.Find(addresses[0]).Leave([]byte(addresses[0])))
	}
	for _, addresses := range links {
		for _, address := range addresses {
			assert.Equal(t, addresses[0], string(f.Find(address).Owed), address)
		}
	}
}

func TestNotesArePrivate(t *testing.T) {
	f := newFolder(t)
	n := f.Find(plc)
	require.NoError(t, n.Leave(debt))
	for path, want := range map[string]fs.FileMode{string(f): 0o700, n.path(): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm())
	}

	refused := func(f Folder) {
		t.Helper()
		require.Nil(t, f.Find(plc).Owed)
		require.ErrorContains(t, f.Find(plc).Leave(debt), "only this user")
	}
	symlink := newFolder(t)
	require.NoError(t, os.Symlink(string(f), string(symlink)))
	refused(symlink)
	require.NoError(t, os.Chmod(string(f), 0o777))
	refused(f)
}

func TestTheFolderIsInTheRuntimeDirectoryIfThereIsOne(t *testing.T) {
	runtime, temporary := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	fallback := fmt.Sprintf("%s/devsdk-%d", temporary, os.Geteuid())
	for value, want := range map[string]string{runtime: runtime + "/devsdk", "": fallback, ".": fallback, runtime + "/absent": fallback} {
		t.Setenv("XDG_RUNTIME_DIR", value)
		assert.Equal(t, Folder(want), UserFolder(), value)
	}
}
