// Recall measures the masker beside gitleaks, for docs/building/accuracy.md.
//
//	go run . [-v]            how many made-up secrets each catches
//	go run . [-v] DIR...     how often each fires on the source code in DIR
package main

import (
	"encoding/json"
	"flag"
	"log"
	"slices"
	"strings"

	"github.com/zricethezav/gitleaks/v8/detect"
	"github.com/zricethezav/gitleaks/v8/report"

	"github.com/tooltrail/tooltrail/telemetry/redact"
)

var verbose = flag.Bool("v", false, "list what tooltrail misses, or masks in source code")

func main() {
	flag.Parse()
	masker, err := redact.New(redact.Config{})
	if err != nil {
		log.Fatal(err)
	}
	detector, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		log.Fatal(err)
	}
	s := scanners{masker, detector}
	if flag.NArg() == 0 {
		err = s.printRecall()
	} else {
		err = s.printNoise(flag.Args())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// scanners are the two under comparison, each with its default rules.
type scanners struct {
	masker   *redact.Masker
	detector *detect.Detector
}

// tooltrail masks text as it meets it in a tool's result: inside a JSON string.
func (s scanners) tooltrail(text string) string {
	src, _ := json.Marshal(text)
	if err := json.Unmarshal(s.masker.JSON(src, nil), &text); err != nil {
		log.Fatal("masking broke the JSON: ", err)
	}
	return text
}

// gitleaks removes what gitleaks finds. It gets the plain text, as in a file.
func (s scanners) gitleaks(text string) string {
	findings := s.detector.DetectString(text)
	slices.SortFunc(findings, func(a, b report.Finding) int { return len(b.Secret) - len(a.Secret) }) // they can overlap
	for _, finding := range findings {
		text = strings.ReplaceAll(text, finding.Secret, "")
	}
	return text
}
