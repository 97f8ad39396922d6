// Package gateway tests the built devsdk gateway. The tests with other people's
// clients need the build tag interop, mbpoll and Debian's python3-pymodbus.
package gateway
