package main_test

import (
	"os"
	"strings"
	"testing"
)

func TestPrintingIntoAClosedPipeIsQuiet(t *testing.T) {
	h := newHome(t)
	h.write("policy.yaml", "default: allow\n")
	contains(t, h.run("call", "audit_tail"), "status 0")
	for _, command := range []string{
		"--help", "version", "completion bash", "doctor", "call --workspace ~", "call audit_tail", "call --json audit_tail",
		"log", "log --json", "report", "export", "verify", "ship", "uninstall", "policy check ~/policy.yaml",
	} {
		reader, writer, err := os.Pipe()
		must(t, err)
		must(t, reader.Close())
		var stderr strings.Builder
		cmd := h.command(strings.Fields(command)...)
		cmd.Stdout, cmd.Stderr = writer, &stderr
		_ = cmd.Run() // a signal may end it
		must(t, writer.Close())
		if stderr.Len() > 0 {
			t.Errorf("%s said %q", command, &stderr)
		}
	}
}
