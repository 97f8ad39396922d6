//go:build linux

package cli

import (
	"io"
	"log/slog"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/linux"
)

// LogHandler logs as text or as JSON.
func LogHandler(w io.Writer, json bool, o *slog.HandlerOptions) slog.Handler {
	if json {
		return slog.NewJSONHandler(w, o)
	}
	return slog.NewTextHandler(w, o)
}

// TraceHandler logs bytes and tickets, and shows a text protocol as text.
func TraceHandler(w io.Writer, name config.ProtoName) slog.Handler {
	return slog.NewTextHandler(w, &slog.HandlerOptions{
		Level: linux.LevelTrace,
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			switch {
			case a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime:
				return slog.String(a.Key, a.Value.Time().Format("15:04:05.000000"))
			case a.Key == "bytes" && (name.IsText() || name == config.ModbusASCII):
				if raw, err := config.ParsePayload(a.Value.String(), true); err == nil {
					return slog.String("text", string(raw)) // which the handler quotes
				}
			}
			return Flags.DescribeAttr(groups, NameTraceLevel(a))
		},
	})
}

// NameTraceLevel calls that level TRACE in a log.
func NameTraceLevel(a slog.Attr) slog.Attr {
	if a.Key == slog.LevelKey && a.Value.Any() == linux.LevelTrace {
		return slog.String(a.Key, "TRACE")
	}
	return a
}
