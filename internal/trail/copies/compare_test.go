package copies

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tooltrail/tooltrail/internal/trail"
	"github.com/tooltrail/tooltrail/internal/trailtest"
	"github.com/tooltrail/tooltrail/telemetry"
)

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type object = map[string]any

// decode keeps numbers as they are written.
func decode(line string) (r object) {
	decoder := json.NewDecoder(strings.NewReader(line))
	decoder.UseNumber()
	return *get(&r, decoder.Decode(&r))
}

// write makes a trail of a writer record and three calls, and returns its records.
func write(t testing.TB, dir, host string) (records []object) {
	w := trailtest.Open(t, trail.Config{Dir: dir}, "shell", telemetry.KeyResource.String(`{"host.name":"`+host+`"}`))
	for _, command := range []string{"ls", "echo EVIL", "pwd"} {
		w.Call("run_shell", `{"command":"`+command+`","limit":1.50,"flags":["a",{"b":null}]}`, `"done"`)
	}
	w.Close()
	for line := range strings.Lines(string(get(os.ReadFile(filepath.Join(dir, "audit.jsonl"))))) {
		r := decode(line)
		r["host.name"] = host
		records = append(records, r)
	}
	return records
}

func text(value any) string {
	if plain, ok := value.(string); ok {
		return plain
	}
	return string(get(json.Marshal(value)))
}

// flat spells a record as a log store does, with nested names joined and all values as text.
func flat(r object, dot string) object {
	fields := object{}
	var add func(name string, value any)
	add = func(name string, value any) {
		members, nested := value.(object)
		for key, member := range members {
			add(name+"."+key, member)
		}
		if !nested {
			fields[strings.ReplaceAll(name, ".", dot)] = strings.Replace(text(value), "1.50", "1.5", 1)
		}
	}
	for name, value := range r {
		if !slices.Contains([]string{"time", "event", "salt", "seal", "severity"}, name) {
			add(name, value)
		}
	}
	return fields
}

func nanoseconds(r object) string {
	return fmt.Sprint(get(time.Parse(time.RFC3339, r["time"].(string))).UnixNano())
}

var formats = map[string]func(object) any{
	"the Collector": func(r object) any {
		var attributes []any
		for name, value := range flat(r, ".") {
			attributes = append(attributes, object{"key": name, "value": object{"stringValue": value}})
		}
		log := object{"timeUnixNano": nanoseconds(r), "body": object{"stringValue": r["event"]}, "attributes": attributes}
		return object{"resourceLogs": []any{object{"scopeLogs": []any{object{"logRecords": []any{log}}}}}}
	},
	"logcli": func(r object) any { return object{"labels": flat(r, "_"), "line": r["event"], "timestamp": r["time"]} },
	"Loki's API": func(r object) any {
		return object{"data": object{"result": []any{object{"stream": flat(r, "_"), "values": [][]any{{nanoseconds(r), r["event"]}}}}}}
	},
	"VictoriaLogs": func(r object) any {
		fields := flat(r, ".")
		fields["_msg"], fields["_time"] = r["event"], r["time"]
		return fields
	},
	"collected stderr": func(r object) any {
		return object{"labels": object{}, "line": text(r), "timestamp": "2027-01-01T00:00:00Z"}
	},
}

func TestDifferencesAreNamedInEachFormat(t *testing.T) {
	beside := write(t, t.TempDir(), "laptop")
	dir := t.TempDir()
	records := write(t, dir, "laptop")
	with := func(i int, name string, value any) []object {
		edited := slices.Clone(records)
		edited[i] = decode(text(records[i]))
		edited[i][name] = value
		return edited
	}
	later := with(6, "hash", strings.Repeat("b", 64))[6]
	later["seq"] = 8
	for name, c := range map[string]struct {
		copy []object
		want string
	}{
		"the same, twice":   {slices.Concat(records, records), "7 []"},
		"a part":            {records[2:5], "3 [] [the copy covers seq 3 to 5"},
		"a cut value":       {with(3, "gen_ai.tool.call.arguments", object{"command": "echo…"}), "7 []"},
		"another machine's": {slices.Concat(write(t, t.TempDir(), "server"), records), "7 [] [the copy has 7 records of other trails"},
		"another folder's":  {slices.Concat(write(t, t.TempDir(), "laptop"), records), "7 [] [the copy has 7 records of other trails"},
		"a former trail's":  {slices.Concat(beside, records), "7 [missing: the copy has 7 records of the trail"},
		"only others'":      {write(t, t.TempDir(), "server"), "0 [none of the copy's 7 records"},
		"more at the end":   {append(slices.Clone(records), later), "7 [missing: the copy has 1 record that the trail lacks: seq 8]"},
		"another hash":      {with(3, "hash", strings.Repeat("a", 64)), "6 [changed: the copy has another hash for 1 record: seq 4"},
		"another value": {append(slices.Clone(records), with(3, "gen_ai.tool.call.arguments", object{"command": "echo fine"})...),
			"6 [changed: the copy has the same hash but other values for 1 record: seq 4, in gen_ai_tool_call_arguments_command]"},
		"a hole": {slices.Delete(slices.Clone(records), 3, 5), "5 [extra: the trail has 2 records that the copy lacks, between others of the same writers: seq 4 to 5]"},
	} {
		for format, spell := range formats {
			var export strings.Builder
			for _, r := range slices.Backward(c.copy) {
				export.WriteString(text(spell(r)) + "\r\n")
			}
			saved := export.String()
			if format == "logcli" {
				saved = get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved))
			}
			var kept Copy
			if err := kept.Read("export", strings.NewReader(saved)); err != nil {
				t.Fatalf("%s: %v", format, err)
			}
			result := get(kept.Compare(dir))
			if got := fmt.Sprint(result.Same, " ", result.Findings, result.Notes); !strings.HasPrefix(got, c.want) {
				t.Errorf("%s, from %s: got %s, want %s", name, format, got, c.want)
			}
		}
	}
}

func TestAFileWithoutRecordsIsRefused(t *testing.T) {
	for _, export := range []string{"", "not JSON\n", `{"resourceSpans":[]}`, `{"_msg":"other","seq":"1"}`, "[1,2]\nnull", `{"data":{"result":[{"values":[[],1]}]}}`} {
		if err := new(Copy).Read("export", strings.NewReader(export)); err == nil || !strings.Contains(err.Error(), "holds no records") {
			t.Errorf("%q gives %v", export, err)
		}
	}
}

func TestOTLPsNestedValuesAreFlattenedAsARecordsAre(t *testing.T) {
	got := values{}
	got.addPairs("", `[{"key":"a.b","value":{"kvlistValue":{"values":[{"key":"\u00e4c","value":{"arrayValue":{"values":[{"intValue":"1"},{},{"boolValue":true}]}}}]}}}]`, 0)
	if want := valuesOf(`{"a.b": {"\u00e4c": [1, null, true]}}`); !maps.Equal(got, want) || got["a_b_c_2"] != "true" {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnEntryOfManyItemsKeepsFewOfThem(t *testing.T) {
	items := "[" + strings.Repeat("1,", 4*maxValues) + "1]"
	for entry, want := range map[string]int{items: maxValues, text(object{"a": items}): maxValues, `{"` + strings.Repeat("a", 2*maxName) + `":` + items + "}": 0} {
		if got := len(valuesOf(entry)); got != want {
			t.Errorf("%.20s has %d values, want %d", entry, got, want)
		}
	}
}

func TestARestoredBackupCannotExplainAwayWhatItLacks(t *testing.T) {
	hash := strings.Repeat("b", 64)
	for name, excuse := range map[string]func(*testing.T, *trailtest.Writer){
		"as pruned": func(t *testing.T, w *trailtest.Writer) {
			w.Note(t.Context(), telemetry.EventTrailPruned, telemetry.KeyPruned.String(`[{"first":50,"last":50,"hash":""}]`))
		},
		"as rescued": func(t *testing.T, w *trailtest.Writer) {
			w.Note(t.Context(), telemetry.EventTrailSealed, telemetry.KeyRescued.String("50:"+hash))
		},
	} {
		dir := t.TempDir()
		records := write(t, dir, "laptop")
		w := trailtest.Open(t, trail.Config{Dir: dir}, "shell")
		excuse(t, w)
		w.Close()
		var kept Copy
		kept.addValue(text(flat(records[0], ".")))
		records[6]["seq"], records[6]["hash"] = 50, hash
		kept.addValue(text(flat(records[6], ".")))
		if got := fmt.Sprint(get(kept.Compare(dir)).Findings); got != "[missing: the copy has 1 record that the trail lacks: seq 50]" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
