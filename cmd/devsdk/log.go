//go:build linux

package main

import (
	"io"
	"log/slog"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/linux"
)

func logHandler(w io.Writer, json bool, o *slog.HandlerOptions) slog.Handler {
	if json {
		return slog.NewJSONHandler(w, o)
	}
	return slog.NewTextHandler(w, o)
}

// traceHandler logs bytes and tickets, and shows a text protocol as text.
func traceHandler(w io.Writer, name protoName) slog.Handler {
	return slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: linux.LevelTrace,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			switch {
			case a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime:
				return slog.String(a.Key, a.Value.Time().Format("15:04:05.000000"))
			case a.Key == "bytes" && (name.isText() || name == protoModbusASCII):
				if raw, err := parsePayload(a.Value.String(), true); err == nil {
					return slog.String("text", string(raw)) // which the handler quotes
				}
			}
			return advice.DescribeAttr(groups, nameTraceLevel(a))
		},
	})
}

func nameTraceLevel(a slog.Attr) slog.Attr {
	if a.Key == slog.LevelKey && a.Value.Any() == linux.LevelTrace {
		return slog.String(a.Key, "TRACE")
	}
	return a
}
