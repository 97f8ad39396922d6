//go:build race

package testalloc

const raceDetector = true
