package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A corpus is real text, from the Go installation that runs the benchmark.
type corpus struct {
	// folder is where the text is from.
	folder      string
	code, prose string
	// snippets are 200-byte pieces of code, as JSON strings.
	snippets [][]byte
}

func loadCorpus() (*corpus, error) {
	output, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("find Go's source, which is the text to send: %w", err)
	}
	folder := filepath.Join(strings.TrimSpace(string(output)), "src")
	read := func(patterns ...string) string {
		var all strings.Builder
		for _, pattern := range patterns {
			names, _ := filepath.Glob(filepath.Join(folder, pattern))
			for _, name := range names {
				content, _ := os.ReadFile(name) // one file that cannot be read does not matter
				all.Write(content)
			}
		}
		return all.String()
	}
	c := &corpus{folder: folder, code: read("net/http/*.go", "go/*/*.go", "runtime/*.go"), prose: read("testdata/*.txt", "compress/testdata/gettysburg.txt")}
	if len(c.code) < 1<<20 || c.prose == "" {
		return nil, fmt.Errorf("the Go installation in %s lacks its source", output)
	}
	for at := 0; at+200 < len(c.code); at += 200 {
		c.snippets = append(c.snippets, quote(c.code[at:at+200]))
	}
	return c, nil
}

func quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // a character that was cut is replaced
	return quoted
}

// settings is a file of 100 secrets of many lengths. A third are hex, and a third have punctuation.
func settings() string {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for i := range 100 {
		alphabet := []string{alphanumeric, "0123456789abcdef", alphanumeric + "!@#^&*./"}[i%3]
		secret := make([]byte, []int{10, 12, 14, 16, 20, 24, 32, 40, 44, 64}[i%10])
		for j := range secret {
			secret[j] = alphabet[random.IntN(len(alphabet))]
		}
		fmt.Fprintf(&text, "SERVICE_%d_PASSWORD='%s'\n", i, secret)
	}
	return text.String()
}

// contentKinds are what large results are made of.
var contentKinds = []string{"code", "prose", "deep JSON", "base64 image", "secret-dense", "non-Latin"}

// result is a tool's result of about size bytes.
func (c *corpus) result(kind string, size int) []byte {
	random := rand.NewChaCha8([32]byte{})
	noise := func(n int) []byte {
		data := make([]byte, n)
		_, _ = random.Read(data) // never fails
		return data
	}
	var text bytes.Buffer
	for i := 0; text.Len() < size; i++ {
		switch kind {
		case "code":
			text.WriteString(c.code)
		case "prose":
			text.WriteString(c.prose)
		case "base64 image":
			return fmt.Appendf(nil, `{"content":[{"type":"image","mimeType":"image/png","data":"%s"}]}`, base64.StdEncoding.EncodeToString(noise(size*3/4)))
		case "deep JSON":
			fmt.Fprintf(&text, `%s{"id":%d,"key":"%x","ok":true}%s,`, strings.Repeat(`{"child":[`, 20), i, noise(4), strings.Repeat("]}", 20))
		case "secret-dense":
			fmt.Fprintf(&text, "export SERVICE_%d_PASSWORD=%x\nGITHUB=%s%x\n", i, noise(10), "gh"+"p_", noise(18))
		case "non-Latin":
			text.WriteString(strings.Map(func(c rune) rune { // the prose, with its letters in two other scripts
				switch {
				case 'a' <= c && c <= 'z':
					return 'а' + c - 'a'
				case 'A' <= c && c <= 'Z':
					return '一' + c
				}
				return c
			}, c.prose))
		}
	}
	if kind == "deep JSON" {
		return fmt.Appendf(nil, `{"content":[],"structuredContent":{"items":[%s0]}}`, text.Bytes())
	}
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}]}`, quote(string(text.Bytes()[:size])))
}
