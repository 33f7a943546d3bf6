package report_test

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"github.com/mcpmill/mcpmill/protocol/transcript"
	"github.com/mcpmill/mcpmill/tools/mcpmill/internal/report"
)

var hostile = transcript.Finding{
	Line: 3, Pointer: "/\x1b[2J\n::stop", Severity: transcript.Error, Rule: "schema", Message: "100%0A <a>&]]> é\u202e\x00 ##[x]",
}

const hostileLine = `a,b:c:3: /\x1b[2J\n::stop: error: 100%0A <a>&]]> é\u202e\x00 #\x23[x] [schema]`

func write(t *testing.T, format string, file report.File, findings ...transcript.Finding) string {
	t.Helper()
	var out strings.Builder
	reporter, err := report.New(format, &out)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range findings {
		reporter.Finding(file.Name, f)
	}
	reporter.EndFile(file)
	reporter.End()
	return out.String()
}

func TestPeerTextStaysText(t *testing.T) {
	file := report.File{Name: "a,b:c", Messages: 1, Errors: 1, Failed: true}
	const summary = "\n1 error, 0 warnings in 1 message\n"
	for format, want := range map[string]string{
		"text":   hostileLine + summary,
		"json":   `{"file":"a,b:c","line":3,"pointer":"/\u001b[2J\n::stop","severity":"error","rule":"schema","message":"100%0A <a>&]]> é\u202e\u0000 #\u0023[x]"}` + "\n",
		"github": `::error file=a%2Cb%3Ac,line=3,title=mcpmill schema::/\x1b[2J\n::stop: 100%250A <a>&]]> é\u202e\x00 #\x23[x]` + summary,
	} {
		if got := write(t, format, file, hostile); got != want {
			t.Errorf("%s:\n got %s\nwant %s", format, got, want)
		}
	}
	var decoded transcript.Finding
	if err := json.Unmarshal([]byte(write(t, "json", file, hostile)), &decoded); err != nil || decoded != hostile {
		t.Errorf("json: got %+v, %v", decoded, err)
	}
	if got := junitFailure(t, write(t, "junit", file, hostile)); got != hostileLine+"\n" {
		t.Errorf("junit: got %s", got)
	}
}

func TestJUnitListsAnErrorBehindManyWarnings(t *testing.T) {
	findings := make([]transcript.Finding, 1500)
	for i := range findings {
		findings[i].Severity = transcript.Warning
	}
	file := report.File{Name: "a,b:c", Errors: 1, Warnings: 1500, Failed: true}
	got := junitFailure(t, write(t, "junit", file, append(findings, hostile)...))
	if want := hostileLine + "\nand 500 more; the other formats list them all\n"; !strings.HasSuffix(got, want) {
		t.Errorf("ends with %s", got[max(len(got)-200, 0):])
	}
}

func junitFailure(t *testing.T, document string) string {
	t.Helper()
	var suites struct {
		Failure string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(document), &suites); err != nil {
		t.Fatal(err)
	}
	return suites.Failure
}
