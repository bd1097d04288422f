package main

import (
	"fmt"
	"runtime"

	"github.com/tooltrail/tooltrail/cmd/tooltrail/internal/writer"
	"github.com/tooltrail/tooltrail/internal/trail"
)

type versionCommand struct{}

func (versionCommand) Help() string { return "Example:\n\n\ttooltrail version" }

func (versionCommand) Run(*globals) error {
	_, err := fmt.Println(describeVersion())
	return err
}

func describeVersion() string {
	return fmt.Sprintf("tooltrail %s (trail format %d, %s, %s/%s)", writer.Version(), trail.Format, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
