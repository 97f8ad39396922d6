//go:build linux

package linux_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// largeEcho opens a device that repeats each line, however long.
func largeEcho(t *testing.T, b linux.Backend) *linux.Device {
	where, accepted := listen(t)
	dev := testrig.Open(t, where, linux.Options{Backend: b, ReplyTimeout: long, Protocol: line.Plain{Greeting: -1, MaxCommand: 4 << 20, MaxReply: 4 << 20}})
	conn := testrig.Next(t, accepted)
	go func() {
		// The wrappers hide ReadFrom and WriteTo, which allocate.
		_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
	}()
	return dev
}

// payloadSizes lie on both sides of each change in where a payload is kept.
var payloadSizes = []int{1, 4 << 10, 4<<10 + 1, 64 << 10, 64<<10 + 1, 1 << 20}

func TestPayloadsOfEverySizeAreCopiedAndKeptApart(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		dev, in := largeEcho(t, b), newInbox()
		sizes, buf := slices.Repeat(payloadSizes, 3), make([]byte, 1<<20)
		want := func(i int) []byte { return bytes.Repeat([]byte{'a' + byte(i)}, sizes[i]) }
		for range 2 { // the second round reuses buffers
			release := stall(t, dev)
			for i := range sizes {
				submit(t, dev, core.Command{Payload: buf[:copy(buf, want(i))], Receiver: in})
			}
			release()
			for i, size := range sizes {
				e := in.last(t)
				require.NoError(t, e.Err)
				require.True(t, bytes.Equal(want(i), e.Payload), "%d bytes", size)
			}
		}
	})
}

func TestLargePayloadsAllocateNothing(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		dev, ended := largeEcho(t, b), make(chan core.Kind, 1)
		receiver := core.LastOnly(core.ReceiverFunc(func(e core.Event) { ended <- e.Kind }))
		for _, size := range []int{5 << 10, 100 << 10} {
			c := core.Command{Payload: bytes.Repeat([]byte("x"), size), Receiver: receiver}
			testalloc.None(t, 100, fmt.Sprint(size, " bytes"), func() {
				if _, err := dev.Submit(c); err != nil || <-ended != core.Completed {
					t.Fatal("the command failed: ", err)
				}
			})
		}
	})
}

// mappedRanges returns the process's address space, as /proc lists it.
func mappedRanges(t *testing.T) (ranges [][2]uintptr) {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	for row := range strings.Lines(string(maps)) {
		var r [2]uintptr
		_, err := fmt.Sscanf(row, "%x-%x", &r[0], &r[1])
		require.NoError(t, err)
		ranges = append(ranges, r)
	}
	return ranges
}

// danglingPointers returns the paths from root to pointers into unmapped memory.
func danglingPointers(t *testing.T, root *linux.Device) (paths []string) {
	type object struct {
		at uintptr
		reflect.Type
	}
	ranges, seen := mappedRanges(t), map[object]bool{}
	var walk func(v reflect.Value, path string)
	walk = func(v reflect.Value, path string) {
		if v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice || v.Kind() == reflect.UnsafePointer {
			o := object{v.Pointer(), v.Type()}
			if o.at == 0 || seen[o] {
				return
			}
			if !slices.ContainsFunc(ranges, func(r [2]uintptr) bool { return r[0] <= o.at && o.at < r[1] }) {
				paths = append(paths, path)
				return
			}
			seen[o] = true
		}
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			walk(v.Elem(), path)
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name != "alarm" { // the Go runtime changes a timer at any time
					walk(value, path+"."+field.Name)
				}
			}
		case reflect.Slice, reflect.Array:
			for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
				walk(v.Index(i), path+"[]")
			}
		}
	}
	walk(reflect.ValueOf(root), "device")
	return paths
}

func TestNoPointerOutlastsItsMapping(t *testing.T) {
	testrig.EachBackendAlone(t, func(t *testing.T, b linux.Backend) {
		for _, size := range payloadSizes {
			dev := largeEcho(t, b)
			_, err := dev.Do(testrig.Context(t), say(strings.Repeat("x", size)), nil)
			require.NoError(t, err)
			require.NoError(t, dev.Close())
			require.Empty(t, danglingPointers(t, dev), "after %d bytes", size)
		}
		// With ids, the request is looked at again when its reply comes.
		dev := testrig.Open(t, testrig.Serve(t, loopback.Options{}).Address(), linux.Options{Backend: b, ReplyTimeout: long})
		requireEcho(t, dev)
		require.NoError(t, dev.Close())
		require.Empty(t, danglingPointers(t, dev))
	})
}

func addressSpace(t *testing.T) (size uint64) {
	for _, r := range mappedRanges(t) {
		size += uint64(r[1] - r[0])
	}
	return size
}

// unchecked is a protocol that spares a test the time to read a huge payload.
type unchecked struct{ proto.Protocol }

func (unchecked) Check(core.Command) (reply bool, err error) { return true, nil }

// The test runs itself again in a child, which leaves itself less address space
// than a 32-bit process has.
func TestAddressSpaceFollowsUse(t *testing.T) {
	const variable = "DEVSDK_TEST_SMALL_ADDRESS_SPACE"
	if os.Getenv(variable) == "" {
		child := exec.CommandContext(testrig.Context(t), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1", "MALLOC_ARENA_MAX=1") // or libc reserves 64 MiB a thread
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "--- PASS: "+t.Name())
		return
	}
	const room = 448 << 20
	zeros, err := unix.Mmap(-1, 0, room, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	limit := addressSpace(t) + room
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: limit, Max: limit}))

	for _, b := range testrig.Backends {
		loop := newLoop(t, b)
		for range 200 {
			_, err := loop.Open("unix:///no/such/socket", linux.Options{Protocol: line.SCPI{}})
			require.NoError(t, err)
		}
		where, _ := listen(t)
		dev := openReady(t, loop, where, linux.Options{Protocol: unchecked{line.Plain{Greeting: -1, MaxCommand: room}}})
		_, err := dev.Do(testrig.Context(t), core.Command{Payload: zeros}, nil)
		require.ErrorIs(t, err, core.ErrFull)
		require.ErrorIs(t, err, unix.ENOMEM)
		_, err = dev.Do(testrig.Context(t), core.Command{Payload: zeros[:5<<10], NoReply: true}, nil)
		require.NoError(t, err, "the device lives on")

		before := addressSpace(t)
		require.NoError(t, loop.Close())
		require.Less(t, addressSpace(t), before-32<<20, "the space is given back")
	}
}
