//go:build linux

package uring_test

import (
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/devsdk/devsdk/uring"
)

func Example() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ring, err := uring.New(8)
	if err != nil {
		log.Panic(err)
	}
	defer ring.Close()
	r, w, err := os.Pipe()
	if err != nil {
		log.Panic(err)
	}
	defer r.Close()
	defer w.Close()

	out, in := []byte("hello"), make([]byte, 5)
	ring.Write(uring.Op{Tag: 1, FD: int(w.Fd())}, out)
	ring.Read(uring.Op{Tag: 2, FD: int(r.Fd())}, in)
	for running := 2; running > 0; {
		if _, ok := ring.Reap(); ok {
			running--
		} else if _, err := ring.Enter(uring.Forever); err != nil {
			log.Panic(err)
		}
	}
	runtime.KeepAlive(out)
	fmt.Printf("%s\n", in)
	// Output: hello
}
