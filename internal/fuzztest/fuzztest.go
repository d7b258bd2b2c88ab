// Package fuzztest holds fuzz targets to a bound on memory. Go's fuzzer sees a panic or a hang by itself, but not a
// parser that believes a length field.
package fuzztest

import (
	"reflect"
	"runtime/metrics"
	"testing"
)

// One call may allocate fixed bytes, and perByte more for each byte of its input. The first is below what a length of
// 24 bits can ask for.
const (
	fixed   = 8 << 20
	perByte = 2 << 10
)

// Bounded returns a function for [testing.F.Fuzz] that calls target, and fails if the call allocated far more than
// the size of its strings and byte slices. It counts the whole process, so also the goroutines that the input reaches.
func Bounded[F any](target F) F {
	call := reflect.ValueOf(target)
	return reflect.MakeFunc(call.Type(), func(args []reflect.Value) []reflect.Value {
		size := 0
		for _, arg := range args[1:] {
			if arg.Kind() == reflect.Slice || arg.Kind() == reflect.String {
				size += arg.Len()
			}
		}
		Within(args[0].Interface().(testing.TB), size, func() { call.Call(args) })
		return nil
	}).Interface().(F)
}

// Within fails the test if parse allocates far more than an input of that size warrants.
func Within(t testing.TB, size int, parse func()) {
	t.Helper()
	before := allocated()
	parse()
	if used := allocated() - before; used > uint64(fixed+perByte*size) {
		t.Errorf("an input of %d bytes allocated %d", size, used)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
