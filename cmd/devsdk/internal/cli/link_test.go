//go:build linux

package cli

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestTCPUserTimeoutFlag(t *testing.T) {
	for typed, want := range map[string]time.Duration{"90s": 90 * time.Second, "0": -1, "0s": -1, "Off": -1} {
		var l linkFlags
		cmd := &cobra.Command{}
		l.addModbus(cmd)
		require.NoError(t, cmd.Flags().Set("tcp-user-timeout", typed))
		o, err := l.options("plc:502")
		require.NoError(t, err)
		require.Equal(t, want, o.TCPUserTimeout, typed)
		require.ErrorContains(t, cmd.Flags().Set("tcp-user-timeout", "30"), "with its unit")
	}
}

func TestFenceFlag(t *testing.T) {
	fence := func(proto, typed string) (string, error) {
		var l linkFlags
		cmd := &cobra.Command{}
		l.addAny(cmd)
		if err := cmd.ParseFlags([]string{"--proto", proto, "--fence", typed}); err != nil {
			return "", err
		}
		o, err := l.options("/nowhere")
		return o.Fence, err
	}
	for _, c := range []struct{ proto, typed, want string }{
		{"line", "ID?", "ID?"},
		{"scpi", "None", linux.NoFence},
		{"rtu", "none", linux.NoFence},
		{"rtu", "04 0000 0002", "\x04\x00\x00\x00\x02"},
	} {
		got, err := fence(c.proto, c.typed)
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}
	_, err := fence("line", " ")
	require.ErrorContains(t, err, "want a request, or none")
	_, err = fence("rtu", "ID?")
	require.ErrorContains(t, err, "hex digits")

	flag, _ := advice.Flag(core.Advice{Option: "Fence", Value: "linux.NoFence"})
	require.Equal(t, "--fence none", flag)
}

// Nothing is dialled here, since port 502 is not the test's own.
func TestAModbusHostGetsPort502(t *testing.T) {
	var l linkFlags
	l.addModbus(&cobra.Command{})
	for typed, want := range map[string]string{
		"plc-7": "plc-7:502", "TCP://plc.example/": "plc.example:502", "192.0.2.1": "192.0.2.1:502",
		"::1": "[::1]:502", "[fe80::1%eth0]": "[fe80::1%eth0]:502", "plc:1502": "plc:1502", "/dev/ttyS0": "/dev/ttyS0",
	} {
		_, err := l.options(typed)
		require.NoError(t, err, typed)
		require.Equal(t, want, l.target)
	}
	for _, typed := range []string{"502", "192.0.2", "ttyUSB0", "COM3", "::1:502", ""} {
		_, err := l.options(typed)
		require.Error(t, err, typed)
	}
}

// sample returns advice for a field, and the value that following it must give.
func sample(option string, field reflect.Type) (core.Advice, string) {
	switch field.Kind() {
	case reflect.Bool:
		return core.Advice{Option: option, Value: "true"}, "true"
	case reflect.String:
		return core.Advice{Option: option, Value: `";"`}, ";"
	case reflect.Slice:
		return core.Advice{Option: option, Value: `"DONE"`}, "[DONE]"
	case reflect.Int64:
		return core.Advice{Option: option, Value: "3s"}, "3s"
	}
	return core.Advice{Option: option, Value: "4"}, "4"
}

func TestEverySettingHasAFlagThatSetsIt(t *testing.T) {
	follow := func(name protoName, a core.Advice) linux.Options {
		var l linkFlags
		cmd := &cobra.Command{}
		l.addAny(cmd)
		flag, ok := advice.Flag(a)
		require.True(t, ok, "%v has no flag", a)
		require.NoError(t, cmd.ParseFlags(strings.Fields(strings.ReplaceAll(flag, "'", "")+" --proto "+string(name))))
		o, err := l.options("/nowhere")
		require.NoError(t, err)
		return o
	}
	for field := range reflect.TypeFor[linux.Quirks]().Fields() {
		a, want := sample("Quirks."+field.Name, field.Type)
		assert.Equal(t, want, fmt.Sprint(reflect.ValueOf(follow(protoModbusTCP, a).Quirks).FieldByName(field.Name)), a)
	}
	for name, p := range map[protoName]proto.Protocol{
		protoModbusTCP: modbus.TCP{}, protoModbusRTU: modbus.RTU{}, protoModbusASCII: modbus.ASCII{},
		protoLine: line.Plain{}, protoSCPI: line.SCPI{}, protoAT: line.AT{},
	} {
		for field := range reflect.TypeOf(p).Fields() {
			if field.Name == "Unprompted" { // send always shows such lines
				continue
			}
			a, want := sample(field.Name, field.Type)
			assert.Equal(t, want, fmt.Sprint(reflect.ValueOf(follow(name, a).Protocol).FieldByName(field.Name)), "%s: %v", name, a)
		}
	}
}
