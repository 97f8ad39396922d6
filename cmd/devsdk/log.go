//go:build linux

package main

import (
	"io"
	"log/slog"

	"github.com/devsdk/devsdk/linux"
)

// describeAttr gives a logged error its advice as flags.
func describeAttr(_ []string, a slog.Attr) slog.Attr {
	if err, ok := a.Value.Any().(error); ok {
		return slog.String(a.Key, describe(err))
	}
	return a
}

// traceHandler logs bytes and tickets, and shows a text protocol as text.
func traceHandler(w io.Writer, name protoName) slog.Handler {
	return slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: linux.LevelTrace,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			switch {
			case a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime:
				return slog.String(a.Key, a.Value.Time().Format("15:04:05.000000"))
			case a.Key == slog.LevelKey && a.Value.Any() == linux.LevelTrace:
				return slog.String(a.Key, "TRACE")
			case a.Key == "bytes" && (name.isText() || name == protoModbusASCII):
				if raw, err := parsePayload(a.Value.String(), true); err == nil {
					return slog.String("text", string(raw)) // which the handler quotes
				}
			}
			return describeAttr(groups, a)
		},
	})
}
