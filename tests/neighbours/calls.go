// Calls OpenCL before Go's runtime has started and after, as a program or as a C library.
package main

/*
#cgo LDFLAGS: -lOpenCL
int clFlush(void *queue);
__attribute__((constructor)) static void first(void) { clFlush(0); }
*/
import "C"

import (
	"fmt"
	"runtime"
	"time"
)

func init() {
	runtime.LockOSThread()
}

func fault(pointer *int) {
	defer func() { fmt.Println(recover()) }()
	*pointer = 1
}

//export run
func run() {
	fmt.Println(C.clFlush(nil))
	for start := time.Now(); time.Since(start) < 60*time.Millisecond; {
	}
	fault(nil)
}

func main() {
	run()
}
