package main

import "os"

func pollableStdin() (*os.File, func()) { return os.Stdin, func() {} }

func stdoutAbandoned() <-chan struct{} { return nil }
