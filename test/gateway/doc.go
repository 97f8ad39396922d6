// Package gateway tests the built devsdk gateway with other people's clients.
// It needs the build tag interop, mbpoll and Debian's python3-pymodbus.
package gateway
