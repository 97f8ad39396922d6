// Package query polls and sets the values of an instrument that talks in text: by SCPI, by AT
// commands or in plain lines. Its map has queries in place of addresses, and
// docs/instruments.md describes that.
//
// A reply is never guessed at. One that could mean two things, or whose unit is not the point's,
// makes the point invalid and says why.
package query
