package copies

import (
	"strings"
	"testing"

	"github.com/tooltrail/tooltrail/internal/skim"
)

// Whatever an export holds, it is refused or compared, and one that vouches for no record is no all-clear.
func FuzzExport(f *testing.F) {
	const link = `"seq":"2","hash":"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"`
	f.Add(`{` + link + `,"tooltrail.trail":"t","tooltrail.writer":"w","a":{"b":[1.50,null]}}`)
	f.Add(`{"_msg":"writer","_time":"2027-01-01T00:00:00Z",` + link + `}`)
	f.Add(`{"line":"writer","timestamp":"1","labels":{` + link + `}}`)
	f.Add(`{"data":{"result":[{"stream":{},"values":[["1","writer",{` + link + `}]]}]}}`)
	f.Add(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"writer"},"attributes":[{"key":"seq","value":{"intValue":"1"}},` +
		`{"key":"hash","value":{"stringValue":"` + strings.Repeat("a", 64) + `"}},{"key":"k","value":{"kvlistValue":{"values":[{"value":{"arrayValue":{"values":[{}]}}}]}}}]}]}]}]}`)
	dir := f.TempDir()
	write(f, dir, "laptop")
	f.Fuzz(func(t *testing.T, export string) {
		var c Copy
		if err := new(Copy).Read("export", strings.NewReader(`{`+link+`,"a":`+skim.Quote(strings.ToValidUTF8(export, "?"))+"}")); err != nil {
			t.Errorf("as a record's text, it gives %v", err)
		}
		if c.Read("export", strings.NewReader(export)) != nil {
			return
		}
		if result := get(c.Compare(dir)); len(result.Findings) == 0 {
			t.Errorf("got %+v", result)
		}
	})
}
