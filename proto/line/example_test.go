package line_test

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

func ExamplePlain_Check() {
	_, err := line.Plain{}.Check(core.Command{Payload: []byte("ON\nOFF")})
	fmt.Println(err)
	// Output: invalid argument: the line ending '\n' at byte 2 would make two commands; the terminator is added for you
}

func ExampleSCPI_Check() {
	for _, text := range []string{"MEAS:VOLT?", `DISP:TEXT "Ready?"`} {
		reply, err := line.SCPI{}.Check(core.Command{Payload: []byte(text)})
		fmt.Println(reply, err)
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleAppendBlock() {
	fmt.Printf("%q\n", line.AppendBlock([]byte("TRAC:DATA "), []byte{1, '\n', 3}))
	// Output: "TRAC:DATA #13\x01\n\x03"
}

func ExampleParseBlock() {
	data, rest, err := line.ParseBlock([]byte(":CURVE #15hello;1"))
	fmt.Printf("%s %s %v\n", data, rest, err)
	// Output: hello ;1 <nil>
}

func ExampleAT_Lines() {
	var modem line.AT
	fmt.Println(modem.Lines([]byte("+CSQ: 20,99\nOK")))

	_, err := modem.Lines([]byte("+CME ERROR: 10"))
	if failure, ok := errors.AsType[*line.ATError](err); ok {
		fmt.Println(failure.Code)
	}
	// Output:
	// [+CSQ: 20,99] <nil>
	// 10
}
