// Is preempted by signals and recovers from a fault, and then ends as its argument says.
package main

import (
	"fmt"
	_ "net" // which links the program dynamically
	"os"
	"runtime"
	"syscall"
	"time"
)

func fault(pointer *int) {
	defer func() { fmt.Println(recover()) }()
	*pointer = 1
}

func init() {
	runtime.LockOSThread()
}

func main() {
	for start := time.Now(); time.Since(start) < 60*time.Millisecond; {
	}
	fault(nil)
	if os.Args[1] == "abort" {
		syscall.Kill(os.Getpid(), syscall.SIGABRT)
		time.Sleep(time.Minute)
	}
}
