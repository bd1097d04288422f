package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// A sample is a text with one secret in it.
type sample struct{ group, text, secret string }

// survives reports whether eight characters in a row of the secret are left in
// masked. The first third does not count: it may be a public prefix or host.
func (s sample) survives(masked string) bool {
	const piece = 8
	for i := max(0, min(len(s.secret)/3, len(s.secret)-piece)); ; i++ {
		end := min(len(s.secret), i+piece)
		if strings.Contains(masked, s.secret[i:end]) {
			return true
		}
		if end == len(s.secret) {
			return false
		}
	}
}

func (s scanners) printRecall() error {
	tokens, err := s.ruleTokens()
	if err != nil {
		return err
	}
	fmt.Println("| Samples | Count | tooltrail | gitleaks |\n|---|--:|--:|--:|")
	s.printRow("Tokens of gitleaks' rules, with no name beside them", s.bareTokens(tokens))
	s.printRow("Tokens of gitleaks' rules, in its own sample assignments", assignedTokens(tokens))
	s.printRow("Random keys in commands, URLs, headers and configuration", placed(randomKeys()))
	s.printRow("Passwords as people choose them, in the same places", placed(chosenPasswords))
	return nil
}

func (s scanners) printRow(title string, samples []sample) {
	var ours, theirs float64
	missed := map[string]int{}
	for _, sample := range samples {
		if sample.survives(s.tooltrail(sample.text)) {
			missed[sample.group]++
		} else {
			ours++
		}
		if !sample.survives(s.gitleaks(sample.text)) {
			theirs++
		}
	}
	total := float64(len(samples))
	fmt.Printf("| %s | %d | %.1f%% | %.1f%% |\n", title, len(samples), 100*ours/total, 100*theirs/total)
	if *verbose {
		for _, group := range slices.Sorted(maps.Keys(missed)) {
			fmt.Fprintf(os.Stderr, "missed %d: %q\n", missed[group], group)
		}
	}
}
