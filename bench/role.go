//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/devsdk/devsdk/bench/internal/client"
	"github.com/devsdk/devsdk/bench/internal/responder"
)

// roleVariable holds a role as JSON, in the environment of a child.
const roleVariable = "DEVSDK_BENCH_ROLE"

// A role is what this program does as a child of itself. One field is set. Every child
// prints a line when it is ready, and exits when its standard input closes.
type role struct {
	Client  *client.Job
	Devices *responder.Devices
	Line    *responder.Line
	Gateway *responder.Gateway
	Server  responder.Server
}

// runRole returns nil at once unless this process is a child. A child exits from it,
// or returns an error.
func runRole() error {
	text := os.Getenv(roleVariable)
	if text == "" {
		return nil
	}
	var r role
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		return err
	}
	if err := r.run(); err != nil {
		return err
	}
	os.Exit(0)
	return nil
}

func (r role) run() error {
	if r.Client != nil {
		return r.Client.Serve(os.Stdin, os.Stdout)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	announce := func(address string) { fmt.Println(address) }
	switch {
	case r.Devices != nil:
		return r.Devices.Serve(announce)
	case r.Line != nil:
		return r.Line.Serve(announce)
	case r.Gateway != nil:
		return r.Gateway.Serve(announce)
	}
	return r.Server.Serve(announce)
}
