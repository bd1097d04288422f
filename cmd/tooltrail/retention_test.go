package main

import (
	"strings"
	"testing"
)

func TestLimitsThatWouldRemoveTooMuchAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--max-audit-archive-bytes 1024":                              "as in 1024MB",
		"--max-audit-archive-bytes 50000":                             "give a unit",
		"--max-audit-archive-bytes 50000 --max-audit-log-bytes 20000": "",
		"--max-audit-archive-bytes 1024B":                             "",
		"--max-audit-archive-bytes 0":                                 "",
		"--max-audit-archive-bytes 512000000":                         "",
		"--max-audit-age 90":                                          "write it as 90d",
		"--max-audit-age=-90d":                                        "write it as 90d",
		"--max-audit-age 3M":                                          "minutes or months",
		"--max-audit-age 90d":                                         "",
		"--max-audit-age 0":                                           "",
	} {
		var cli commands
		_, err := cli.parse(strings.Fields("wrap --dir " + t.TempDir() + " " + args + " -- server"))
		if err == nil {
			_, err = cli.Wrap.Record.PipelineConfig(&cli.globals)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
