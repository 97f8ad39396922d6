//go:build linux

package loopback_test

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"strings"

	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

// An instrument with one scripted answer, and the built-in ones for the rest.
func ExampleStart() {
	meter, err := loopback.Start(loopback.Options{
		Protocol: line.SCPI{},
		Link:     loopback.TCP,
		Handler: func(r loopback.Request) loopback.Response {
			if string(r.Payload) == "MEAS:VOLT?" {
				return loopback.Response{Payload: []byte("4.98")}
			}
			return loopback.Response{}
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer meter.Close()

	conn, err := net.Dial("tcp", strings.TrimPrefix(meter.Address(), "tcp://"))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "VOLT 5\nVOLT?\nMEAS:VOLT?\n")
	replies := bufio.NewScanner(conn)
	for range 2 {
		replies.Scan()
		fmt.Println(replies.Text())
	}
	// Output:
	// 5
	// 4.98
}

func ExampleDevice_Holding() {
	plc, err := loopback.Start(loopback.Options{Protocol: modbus.TCP{}})
	if err != nil {
		log.Fatal(err)
	}
	defer plc.Close()

	registers := plc.Holding(1)
	if err := registers.Set(100, 2300, 50); err != nil {
		panic(err)
	}
	fmt.Println(registers.Get(100), registers.Get(101), registers.Get(102))
	// Output: 2300 50 102
}

func ExampleParseFaults() {
	fmt.Println(loopback.ParseFaults("Late=5%, drop=0.01"))
	// Output: drop=0.01,late=0.05 <nil>
}
