package prototest_test

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/prototest"
)

// A meter ends its reply with a line of its own, which the first settings miss.
func ExampleSuite_Check() {
	suite := prototest.Suite{
		Protocol: line.Plain{},
		Exchanges: []prototest.Exchange{{
			Command: core.Command{Payload: []byte("READ")},
			Request: []byte("READ\n"),
			Reply:   []byte("4.98\nOK\n"),
			Want:    []byte("4.98\nOK"),
		}},
	}
	fmt.Println(suite.Check())

	suite.Protocol = line.Plain{Finals: []string{"OK"}}
	fmt.Println(suite.Check())
	// Output:
	// exchange 1 ("READ"): whole: one reply was reported as 2; decoded: [Reply "4.98" from "4.98\n", Reply "OK" from "OK\n"]
	// <nil>
}
