package server_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

func Example() {
	setpoint := modbus.Address{Table: modbus.Holding, Offset: 100}
	store := &server.Store{OnWrite: func(_ *server.Request, to modbus.Address, count int) {
		fmt.Println("a client wrote", count, "at", to)
	}}
	check(store.Define(setpoint, 1))
	check(store.Set(setpoint, 230))

	s, err := server.New(store, server.Options{})
	check(err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Serve(ctx, l) }()

	conn, err := net.Dial("tcp", l.Addr().String())
	check(err)
	defer conn.Close()
	ask(conn, 3, 0, 100, 0, 1)   // read register 100
	ask(conn, 6, 0, 100, 0, 240) // write it
	ask(conn, 3, 0, 101, 0, 1)   // read one that is not defined

	stop()
	check(<-stopped)
	// Output:
	// [3 2 0 230]
	// a client wrote 1 at holding:100
	// [6 0 100 0 240]
	// [131 2]
}

// ask plays a Modbus TCP client, and prints the reply's PDU.
func ask(conn net.Conn, pdu ...byte) {
	header := []byte{0, 1, 0, 0, 0, byte(1 + len(pdu)), 1}
	_, err := conn.Write(append(header, pdu...))
	check(err)
	_, err = io.ReadFull(conn, header)
	check(err)
	reply := make([]byte, header[5]-1)
	_, err = io.ReadFull(conn, reply)
	check(err)
	fmt.Printf("%d\n", reply)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
