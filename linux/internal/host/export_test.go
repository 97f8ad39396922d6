//go:build linux

package host

const DrainLimit = drainLimit
