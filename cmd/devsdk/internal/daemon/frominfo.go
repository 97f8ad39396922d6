//go:build linux

package daemon

import (
	"context"
	"log/slog"
)

// fromInfo is a handler that logs from the level Info on. The driver keeps asking each link's
// copy of it whether to log bytes. With thousands of links the copies are not in the cache,
// so this one answers without reading any memory.
type fromInfo struct{ slog.Handler }

func (*fromInfo) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

func (h *fromInfo) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &fromInfo{h.Handler.WithAttrs(attrs)}
}

func (h *fromInfo) WithGroup(name string) slog.Handler { return &fromInfo{h.Handler.WithGroup(name)} }
