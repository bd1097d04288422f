package agents

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestADatabaseIsReadAPageAtATime(t *testing.T) {
	var asked []string
	var failure error
	client := &Client{Transcripts: &Transcripts{
		Reader: func(r *Reader) func(string) { return func(line string) { r.prompt(line, line) } },
		Export: func(_ time.Time, rows string, limit int64) ([]byte, error) {
			asked = append(asked, rows)
			text, ahead := "root\tline\n", int64(0)
			for row := 1; row <= 5; row++ {
				if rows != "" && !slices.Contains(strings.Split(rows, ","), fmt.Sprint(row)) {
					continue
				}
				text += fmt.Sprintf("s%d\t{\"row\":%[1]d,\"size\":%d,\"began\":1000,\"modified\":2000}\n", row, pageBytes/2)
				if ahead += pageBytes / 2; ahead <= limit {
					text += fmt.Sprintf("s%d\ta\ns%[1]d\tb\n", row)
				}
			}
			return []byte(text), failure
		},
	}}
	sessions, err := Transcript{Client: client, Path: "db"}.Sessions(time.Time{})
	if err != nil || len(sessions) != 5 || sessions[4].Began().Unix() != 1 || sessions[4].Modified.Unix() != 2 {
		t.Fatalf("got %+v, %v", sessions, err)
	}
	var got []string
	for _, session := range sessions {
		log := session.Open()
		for e := log.Next(); e != nil; e = log.Next() {
			got = append(got, strings.ReplaceAll(e.Text, "\t", ""))
		}
	}
	if fmt.Sprint(got, asked) != "[s1a s1b s2a s2b s3a s3b s4a s4b s5a s5b] [ 3,4 5]" {
		t.Errorf("read %v, in the pages %q", got, asked)
	}
	if failure = errors.New("locked"); !errors.Is(sessions[0].Open().Err, failure) {
		t.Error("a page that cannot be read passes for an empty session")
	}
}
