// Package bench measures the driver beside its peers. docs/performance.md has
// the method and the results, and "make bench" renews them.
package bench
