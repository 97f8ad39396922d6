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
	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
	"github.com/devsdk/devsdk/proto/modbus"
)

func withLink(add func(*Link, *config.Table)) (*Link, *cobra.Command) {
	l, t := new(Link), new(config.Table)
	add(l, t)
	return l, WithFlags(new(cobra.Command), t)
}

func TestTCPUserTimeoutFlag(t *testing.T) {
	for typed, want := range map[string]time.Duration{"90s": 90 * time.Second, "0": -1, "0s": -1, "Off": -1} {
		l, cmd := withLink((*Link).AddModbus)
		require.NoError(t, cmd.Flags().Set("tcp-user-timeout", typed))
		o, err := l.Options(t.Context(), "plc:502")
		require.NoError(t, err)
		require.Equal(t, want, o.TCPUserTimeout, typed)
		require.ErrorContains(t, cmd.Flags().Set("tcp-user-timeout", "30"), "with its unit")
	}
}

func addAny(l *Link, t *config.Table) { l.AddFor(t, config.AllProtocols) }

func TestFenceFlag(t *testing.T) {
	fence := func(proto, typed string) (string, error) {
		l, cmd := withLink(addAny)
		if err := cmd.ParseFlags([]string{"--proto", proto, "--fence", typed}); err != nil {
			return "", err
		}
		o, err := l.Options(t.Context(), "/nowhere")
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

}

// Nothing is dialled here, since port 502 is not the test's own.
func TestAModbusHostGetsPort502(t *testing.T) {
	l, _ := withLink((*Link).AddModbus)
	for typed, want := range map[string]string{
		"plc-7": "plc-7:502", "TCP://plc.example/": "plc.example:502", "192.0.2.1": "192.0.2.1:502",
		"::1": "[::1]:502", "[fe80::1%eth0]": "[fe80::1%eth0]:502", "plc:1502": "plc:1502", "/dev/ttyS0": "/dev/ttyS0",
	} {
		_, err := l.Options(t.Context(), typed)
		require.NoError(t, err, typed)
		require.Equal(t, want, l.Target)
	}
	for _, typed := range []string{"502", "192.0.2", "ttyUSB0", "COM3", "::1:502", ""} {
		_, err := l.Options(t.Context(), typed)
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
	follow := func(name config.ProtoName, a core.Advice) linux.Options {
		l, cmd := withLink(addAny)
		require.NoError(t, cmd.ParseFlags(strings.Fields(strings.ReplaceAll(typed(a), "'", "")+" --proto "+string(name))))
		o, err := l.Options(t.Context(), "/nowhere")
		require.NoError(t, err)
		return o
	}
	for field := range reflect.TypeFor[linux.Quirks]().Fields() {
		a, want := sample("Quirks."+field.Name, field.Type)
		assert.Equal(t, want, fmt.Sprint(reflect.ValueOf(follow(config.ModbusTCP, a).Quirks).FieldByName(field.Name)), a)
	}
	for name, p := range map[config.ProtoName]proto.Protocol{
		config.ModbusTCP: modbus.TCP{}, config.ModbusRTU: modbus.RTU{}, config.ModbusASCII: modbus.ASCII{},
		config.Line: line.Plain{}, config.SCPI: line.SCPI{}, config.AT: line.AT{},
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
