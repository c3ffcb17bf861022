package trace

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// spans writes a trace's load as from-to:count, in seconds.
func spans(t *testing.T, text string, options Options) string {
	t.Helper()
	got, err := Read(strings.NewReader(text), options)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, span := range got.Scenario.Load.Spans {
		all = append(all, fmt.Sprintf("%g-%g:%g", span.From.Seconds(), span.To.Seconds(), span.Count))
	}
	return strings.Join(all, " ")
}

func utf16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestCountsAsPeopleExportThem(t *testing.T) {
	const plain = "time,count\n2026-01-05T09:00:00Z,5\n2026-01-05T09:01:00Z,1200\n2026-01-05T09:02:00Z,0\n"
	with := func(old, replacement string) string { return strings.ReplaceAll(plain, old, replacement) }
	for name, text := range map[string]string{
		"plain":           plain,
		"no header":       with("time,count\n", ""),
		"unknown names":   with("time,count", "Zeit,Anzahl"),
		"semicolons":      with(",", ";"),
		"tabs":            with(",", "\t"),
		"spaces":          with(",", "   "),
		"padding":         with(",", " , "),
		"CRLF":            with("\n", "\r\n"),
		"CR":              with("\n", "\r"),
		"empty rows":      with("\n", "\n,\n\n"),
		"byte-order mark": "\ufeff" + plain,
		"UTF-16":          utf16(plain, unicode.LittleEndian, unicode.UseBOM),
		"big-endian":      utf16(plain, unicode.BigEndian, unicode.UseBOM),
		"gzip":            gzipped(plain),
		"title":           "Arrivals over time\nExported,2026-01-06\n\n" + plain,
		"separator hint":  "sep=;\n" + with(",", ";"),
		"comment":         "# from the load balancer, 2026\n" + plain,
		"totals row":      plain + "Total,1205\n",
		"header again":    with("2026-01-05T09:02", "time,count\n2026-01-05T09:02"),
		"thousands":       with("1200", `"1,200"`),
		"grouped":         strings.NewReplacer(",", ";", "1200", "1.200,0").Replace(plain),
		"spaced":          with("1200", "1\u00a0200"),
		"blank count":     with(",0", ","),
		"unsorted":        "t,n\n120,0\n0,5\n60,1200\n",
		"count first":     "count,time\n5,1767603600\n1200,1767603660\n0,1767603720\n",
		"two queues":      "time,queue,count\n0,a,2\n0,b,3\n60,a,1200\n120,a,0\n",
		"row numbers":     "#,time,count\n1,09:00,5\n2,09:01,1200\n3,09:02,0\n",
		"minutes":         "minute,jobs\n0,5\n1,1200\n2,0\n",
		"epoch minute":    "minute,jobs\n1767603600,5\n1767603660,1200\n1767603720,0\n",
		"date and time":   "Date;Time;Count\n05.01.2026;09:00;5\n05.01.2026;09:01;1200\n05.01.2026;09:02;0\n",
		"per minute":      "time,messages/min\n0,5\n60,1200\n120,0\n",
		"running total":   "time,jobs_total\n0,100\n60,105\n120,1305\n180,1305\n",
		"psql":            "  minute  | count\n----------+------\n 09:00:00 |     5\n 09:01:00 |  1200\n 09:02:00 |     0\n(3 rows)\n",
		"CloudWatch":      "Id,m1\nStatusCode,Complete\nLabel,NumberOfMessagesSent\n2026/01/05 09:00:00,5\n2026/01/05 09:01:00,1200\n2026/01/05 09:02:00,0\n",
	} {
		if got, want := spans(t, text, Options{}), "0-60:5 60-120:1200 120-180:0"; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestUTF16WithNoMarkIsRefusedByName(t *testing.T) {
	text := utf16("t,count\n0,5\n", unicode.LittleEndian, unicode.IgnoreBOM)
	if _, err := Read(strings.NewReader(text), Options{}); err == nil || !strings.Contains(err.Error(), "UTF-16 with no byte-order mark") {
		t.Errorf("got %v", err)
	}
}

func TestOtherShapes(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"1767603600\n1767603602.5\n1767603600\n", Options{}, "0-0:2 2.5-2.5:1"},
		{"offset_ms\n0\n250\n", Options{}, "0-0:1 0.25-0.25:1"},
		{"id;at;bytes\n#1;0,5;900\n#2;2,25;40\n", Options{}, "0-0:1 1.75-1.75:1"},
		{"finished_at,created_at,body\n09:00:07,09:00:00,\"two\nlines\"\n09:00:08,09:00:03,x\n", Options{}, "0-0:1 3-3:1"},
		{"t,count\n0,1\n10,2\n20,3\n600,4\n", Options{}, "0-10:1 10-20:2 20-30:3 600-610:4"},
		{"t,rate\n0,1.5\n60,2\n", Options{}, "0-60:90 60-120:120"},
		{"t,count\n0,50000\n", Options{}, "0-0:50000"},
		{"t,count\n13/01/2026,1\n12/01/2026,2\n", Options{}, "0-86400:2 86400-172800:1"},
		{"t,count\n01/02/2026,1\n02/02/2026,2\n", Options{DateOrder: DayFirst}, "0-86400:1 86400-172800:2"},
		{"t;count\n0;1.250\n1;3\n", Options{Decimal: ','}, "0-1:1250 1-2:3"},
		{"t;count\n0;1.250\n1;3.5\n", Options{}, "0-1:1.25 1-2:3.5"},
		{"t,count\n46027.25,1\n46027.5,2\n", Options{TimeUnit: 24 * time.Hour}, "0-21600:1 21600-43200:2"},
		{"t,a,b\n0,1,2\n5,3,4\n", Options{CountColumn: "B"}, "0-5:2 5-10:4"},
		{"7,0\n9,5\n", Options{TimeColumn: "2", CountColumn: NoCount}, "0-0:1 5-5:1"},
	} {
		if got := spans(t, c.text, c.options); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestTimes(t *testing.T) {
	want := time.Date(2026, 1, 15, 21, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2026-01-15T21:00:00Z", "2026-01-15T22:00:00.000+01:00", "2026-01-15 21:00", "2026-01-15 16:00:00-05", "2026-01-16T02:30:00+0530",
		"2026-01-15 17:30:00,000 -03:30", "2026-01-15 21:00:00 UTC", "2026-01-15 22:00:00 +0100 CET", "2026/01/15 21:00:00",
		"1/15/2026 9:00:00 PM", "1/15/26 9:00\u202fpm", "15/01/2026 21:00", "15.01.2026, 21:00", "15-Jan-26 21:00", "15/Jan/2026:21:00:00 +0000",
		"Thu, 15 Jan 2026 21:00:00 GMT", "Jan 15, 2026 @ 21:00:00.000", "Thu Jan 15 21:00:00 UTC 2026", "20260115T210000Z", "20260115210000",
		"1768510800", "1768510800.0", "1768510800000", "1768510800000000", "1768510800000000000", "1.7685108e9", "1,768,510,800",
	} {
		got, err := Read(strings.NewReader("time\tcount\n"+text+"\t1\n"), Options{})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if start := got.Scenario.Load.Start; !start.Equal(want) {
			t.Errorf("%s: got %s", text, start)
		}
	}
}

func TestWhatIsUnclearIsRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"t,count\n01/02/2026,1\n02/02/2026,2\n":                    "line 2: |--date-order",
		"t,count\n13/01/2026,1\n01/14/2026,2\n":                    "line 3: |dmy order",
		"t,count\n2026-02-28,1\n2026-02-30,2\n":                    "line 3: |calendar",
		"t;count\n0;7\n1;1,250\n":                                  "line 3: |--decimal",
		"t,count\n0,7\n1,1,250\n":                                  "line 3: |more cells",
		"t,count\r\n\r\n0,7\r\n1,many\r\n":                         "line 4: |not a number",
		"t,count\n0,7\n1,-2\n":                                     "line 3: |negative",
		"t,count\n#REF!,7\n1,2\n2,2\n":                             "line 2: |not a time",
		"t,count\n0,1\n1,\"2\n2,3\n3,4\n":                          "line 3: |quotation mark",
		"t,count\n1767603600,7\n0,2\n":                             "line 3: |one way",
		"t\n2026-01-05 09:00:00\n2026-01-05T09:00:00+01:00\n":      "line 3: |one way",
		"t\n2026-01-05T09:00:00Z\n1970-01-01T00:00:00Z\n":          "lines 3 and 2 |stray",
		"t,count\n1.7676E+12,7\n":                                  "line 2: |rounded",
		"t,count\n46027.25,1\n46027.5,2\n":                         "line 2: |--time-unit",
		"t,count\n23:58,1\n23:59,1\n00:00,1\n":                     "line 4: |add the date",
		"Title\nt,a,b\n0,1,2\n5,3,4\n":                             "line 2: |--count-column",
		"0,512\n3,80\n4,7000\n11,64\n":                             "line 1: |--count-column 2",
		"begun,ended\n09:00:00,09:00:07\n":                         "line 1: |--time-column",
		"time,ApproximateNumberOfMessagesVisible\n0,500\n60,900\n": "line 1: |depth",
		"time,count\n":                                             "has no row|",
		" \n":                                                      "is empty|",
		"PK\x03\x04....":                                           "is a workbook|",
	} {
		start, hint, _ := strings.Cut(want, "|")
		if got := spans(t, text, Options{}); !strings.HasPrefix(got, start) || !strings.Contains(got, hint) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

type endless byte

func (b endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(b)
	}
	return len(p), nil
}

func TestAnEndlessRowIsRefused(t *testing.T) {
	for _, filler := range []endless{'7', ',', '\n', 0} {
		if _, err := Read(io.MultiReader(strings.NewReader("t,count\n0,1\n"), filler), Options{}); err == nil {
			t.Errorf("%q was read", filler)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("time;count\n05.01.2026 09:00;1.200,5\n05.01.2026 09:01;3\n")
	f.Add("t,jobs_total\n0,1\n5,\n9,4\n")
	f.Add(`{"time":"2026-01-05T09:00:00Z","queue":{"ready":1,"enqueued_total":4}}` + "\n" +
		`{"time":"2026-01-05T09:00:02Z","queue":{"ready":3,"enqueued_total":9},"workers":{"desired":1,"ready":1}}`)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(strings.NewReader(text), Options{Service: time.Second, Concurrency: 1})
		if err != nil {
			return
		}
		var end time.Duration
		for _, span := range got.Scenario.Load.Spans {
			if span.From < end || span.To < span.From || span.To > got.Scenario.Load.Length || !(span.Count >= 0) {
				t.Fatalf("%+v follows %s", span, end)
			}
			end = span.To
		}
	})
}

func BenchmarkRead100000Rows(b *testing.B) {
	for name, format := range map[string]func(time.Time) string{
		"iso":   func(t time.Time) string { return t.Format("2006-01-02 15:04:05.000-07") },
		"epoch": func(t time.Time) string { return fmt.Sprint(t.Unix(), ".125") },
		"words": func(t time.Time) string { return t.Format("2 Jan 2006 3:04:05 PM") },
	} {
		var text strings.Builder
		for i := range int64(100_000) {
			text.WriteString(format(time.Unix(1767603600+i, 0).UTC()) + "\n")
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Read(strings.NewReader(text.String()), Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
