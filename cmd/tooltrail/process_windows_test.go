package main_test

import "os/exec"

func detach(*exec.Cmd, bool) {}
