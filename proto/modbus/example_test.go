package modbus_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/devsdk/devsdk/proto/modbus"
)

func ExampleClient_ReadHolding() {
	dev := answering([]byte{3, 4, 0x80, 0x00, 0x43, 0x66}) // stands in for an open device

	var registers [2]uint16
	if err := modbus.NewClient(dev, 1).ReadHolding(context.Background(), 100, registers[:]); err != nil {
		log.Fatal(err)
	}
	fmt.Println(modbus.Value[float32](registers[:], modbus.CDAB), "V")
	// Output: 230.5 V
}

func ExampleClient_ReadDeviceID() {
	dev := answering(examples[43].reply) // stands in for an open device

	err := modbus.NewClient(dev, 1).ReadDeviceID(context.Background(), modbus.BasicID, 0, func(object uint8, value []byte) {
		fmt.Printf("%d %q\n", object, value)
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 0 "Company identification"
	// 1 "Product code XX"
	// 2 "V2.11"
}

func ExampleException() {
	dev := answering([]byte{0x86, 2}) // stands in for an open device

	err := modbus.NewClient(dev, 1).WriteRegister(context.Background(), 9999, 1)
	fmt.Println(errors.Is(err, modbus.IllegalDataAddress), err)
	// Output: true modbus exception 2 (illegal data address)
}

func ExampleAppendReadHolding() {
	payload, _ := modbus.AppendReadHolding(nil, 107, 3)
	fmt.Printf("% x\n", payload)

	_, err := modbus.AppendReadHolding(nil, 0, 200)
	fmt.Println(err)
	// Output:
	// 03 00 6b 00 03
	// invalid argument: 200 registers read: one request takes from 1 to 125
}

func ExampleParseRegisters() {
	payload := []byte{3, 6, 0x02, 0x2B, 0, 0, 0, 0x64} // of a Completed event

	var registers [3]uint16
	err := modbus.ParseRegisters(payload, registers[:])
	fmt.Println(registers, err)
	// Output: [555 0 100] <nil>
}

func ExampleAppendValue() {
	fmt.Printf("%04x\n", modbus.AppendValue(nil, int32(-2), modbus.CDAB))
	// Output: [fffe ffff]
}
