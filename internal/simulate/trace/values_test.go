package trace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// export writes a column with a row each minute, as Grafana does.
func export(name string, cells ...string) string {
	text := `"Time","` + strings.ReplaceAll(name, `"`, `""`) + "\"\n"
	for i, cell := range cells {
		text += fmt.Sprintf("2026-03-02 14:%02d:00,%s\n", i, cell)
	}
	return text
}

// exportSeries writes two minutes of each query, as Datadog does. The first has 30 in each, the second 60, and so on.
func exportSeries(queries ...string) string {
	var text strings.Builder
	text.WriteString("query,group,time,value\n")
	for minute := range 2 {
		for i, query := range queries {
			fmt.Fprintf(&text, "%s,*,2026-03-02T14:%02d:00.000Z,%d\n", query, minute, 30*(i+1))
		}
	}
	return text.String()
}

func TestWhatTheValuesAre(t *testing.T) {
	const sent, deleted = "sum:aws.sqs.number_of_messages_sent{*}", "sum:aws.sqs.number_of_messages_deleted{*}"
	for name, c := range map[string]struct {
		text    string
		options Options
		want    float64
	}{
		"a unit in the cells":   {export("Mail", "3 ops/s", "0.5 ops/s"), Options{}, 210},
		"a unit of minutes":     {export("Mail", "3 c/m", "1.5K c/m"), Options{}, 1503},
		"thousands":             {export("Mail", "2.40 K", "950"), Options{}, 3350},
		"a rate query":          {export(`sum(rate(mail_total{status="ok"}[5m]))`, "0.5", "1"), Options{}, 90},
		"overlapping windows":   {export("increase(mail_total[10m])", "300", "500"), Options{}, 80},
		"Grafana's own window":  {export("increase(mail_total[$__interval])", "30.5", "49.5"), Options{}, 80},
		"a window of two units": {export("increase(mail_total[1h30m])", "900", "1800"), Options{}, 30},
		"a period of days":      {export("mail per day", "14400", "28800"), Options{}, 30},
		"a period in the name":  {export("mail per 5 min", "300", "500"), Options{}, 160},
		"a total that resets":   {export("mail_total", "10", "20", "30", "40", "50", "60", "5"), Options{}, 55},
		"a ramp called a count": {export("message_count", "10", "20", "30"), Options{}, 60},
		"said to be counts":     {export("mail", "10", "20", "30"), Options{Values: Count}, 60},
		"said to be a total":    {export("mail", "10", "20", "", "45"), Options{Values: Total}, 35},
		"said to be a rate":     {export("mail", "1.5", "2.5"), Options{Values: Rate, Per: time.Second}, 240},
		"the flag over a name":  {export("rate", "120", "240"), Options{Per: time.Hour}, 6},
		"a rate named in rows":  {exportSeries("sum:mail.enqueued{*}.as_rate()"), Options{}, 3600},
		"a count named in rows": {exportSeries("sum:mail.enqueued{*}.as_count()"), Options{}, 60},
		"sent beside deleted":   {exportSeries(deleted, sent), Options{}, 120},
		"a chosen series":       {exportSeries("sum:a{*}.as_count()", "sum:b{*}.as_count()"), Options{Series: "sum:b"}, 120},
		"outcomes in a column":  {"time,event,count\n0,enqueued,7\n0,completed,6\n60,enqueued,2\n60,completed,3\n", Options{}, 9},
		"messages by the clock": {"time,queue\n0,a\n60,a\n120,b\n180,a\n", Options{}, 4},
		"messages with details": {"time,job_id,duration_ms\n0,1,80\n60,2,95\n61,3,70\n200,4,80\n", Options{}, 4},
	} {
		got, err := Read(strings.NewReader(c.text), c.options)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		near(t, name, got.Scenario.Load.Before(time.Hour), c.want, 1e-9)
	}
}

func TestValuesThatTheFileLeavesOpenAreRefused(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{export("mail", "7000", "7040", "7095"), Options{}, "keeps rising|--values"},
		{export("count", "7000", "7040", "7095"), Options{}, "keeps rising|--values"},
		{export("mail", "1.5", "0.25"), Options{}, "has fractions|--values"},
		{export(`{queue="mail"}`, "2", "1"), Options{}, "or a query|--values"},
		{export("sum(rate(mail_total[5m])) * 60", "2", "1"), Options{}, "multiplied|--values"},
		{export("Average", "2", "1"), Options{}, "an average|--values"},
		{export("mail", "2", "1"), Options{Values: Rate}, "unit of time|--per"},
		{export("mail", "2"), Options{Values: Total}, "is a total|two rows"},
		{export("mail", "2 ops/s", "90 ops/m"), Options{}, "line 3|another unit"},
		{export("mail", "~20", "~30"), Options{}, "line 2|--count-column"},
		{export("mail", "20 kB", "30 kB"), Options{}, "line 2|--count-column"},
		{export("mail", "No data", "No data", "No data", "No data"), Options{}, "line 2|--count-column"},
		{"time,from\n0,10.0.0.1\n7,10.0.0.2\n", Options{}, "line 2|--count-column"},
		{"time\n0\n7\n", Options{Values: Count}, "no column reads|--count-column"},
		{exportSeries("max:rabbitmq.queue.messages_ready{*}"), Options{CountColumn: "value"}, "depth|--values"},
		{exportSeries("sum:a{*}", "sum:b{*}"), Options{}, "several series|--series"},
		{exportSeries(slices.Repeat([]string{"sent"}, sampleRows)...) + "other,*,2026-03-02T14:00:00Z,1\n", Options{}, "several series|--series"},
		{"time,count\n,messages\n0,1\n60,2\n", Options{}, "line 2|has no time"},
		{exportSeries("sum:a{*}"), Options{Series: "c{"}, "no row holds|--series"},
		{"Heure,Nombre\n15 janv. 2026 11:59,5\n15 janv. 2026 12:00,3\n", Options{}, "line 2|not a time"},
		{"time,mail\nMonday,5\nTuesday,3\n", Options{}, "line 2|not a time"},
		{"time,count\n05/01/2026 09:00,5\n05/01/2026 09:01,3\n", Options{}, "line 2|--date-order"},
	} {
		cause, fix, _ := strings.Cut(c.want, "|")
		if got := spans(t, c.text, c.options); !strings.Contains(got, cause) || !strings.Contains(got, fix) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestWhenAFileBegan(t *testing.T) {
	for cell, want := range map[string]string{
		"2026-03-02T14:00:00+05:30": "2026-03-02 14:00:00 +0530", "2 Mar 2026 14:00 -0500": "2026-03-02 14:00:00 -0500",
		"1772460000": "2026-03-02 14:00:00 UTC", "2026-03-02 14:00": "2026-03-02 14:00:00", "14:00": "14:00:00", "60": "",
	} {
		if got, err := Read(strings.NewReader("time,count\n"+cell+",1\n"), Options{}); err != nil || got.Began != want {
			t.Errorf("%s: got %+v, %v", cell, got, err)
		}
	}
}
