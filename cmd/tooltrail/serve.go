package main

import "errors"

type serveCommand struct {
	servingFlags
}

func (c *serveCommand) Run() error { return errors.New("the built-in tools are not in this build") }
