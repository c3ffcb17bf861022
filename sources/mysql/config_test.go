package mysql

import (
	"strings"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/testkit/sourcetest"
)

func TestValidate(t *testing.T) {
	const url = "mysql://reader@db/app"
	sourcetest.ExpectProblems(t, Config{}.Validate(), "url", "layout")
	sourcetest.ExpectProblems(t, Config{URL: url, Layout: "good_job", Queue: "default", Table: "jobs", RetryAfter: time.Minute}.Validate(), "layout", "table", "retry_after")
	sourcetest.ExpectProblems(t, Config{URL: url, Layout: "laravel", Queue: "high,default", JobTimeout: time.Minute, RetryAfter: time.Millisecond}.Validate(), "queue", "job_timeout", "retry_after")
	sourcetest.ExpectProblems(t, Config{URL: url, Layout: "laravel", Queue: "*"}.Validate(), "queue")
	sourcetest.ExpectProblems(t, Config{URL: url, Layout: "solid_queue", Queue: "*_mail"}.Validate(), "queue")
	sourcetest.ExpectProblems(t, Config{URL: url, Query: "SELECT count(*) FROM jobs WHERE queue = $1", Queue: "mail"}.Validate(), "queue")
	for _, query := range []string{
		"DROP TABLE jobs", "CALL depth()", "-- SELECT\nSET SESSION TRANSACTION READ WRITE", "LOAD DATA LOCAL INFILE 'notes' INTO TABLE jobs",
		"/* a */ SET SESSION tx_read_only = /* b */ (SELECT 0)", "/*M! SET STATEMENT tx_read_only = 0 FOR */ SELECT tidy()", "/*!SET @a = */ (SELECT 1)",
		"SELECT 1 INTO OUTFILE 'notes'", "select 1 into/**/dumpfile'notes'",
	} {
		sourcetest.ExpectProblems(t, Config{URL: url, Query: query}.Validate(), "query")
	}
	for _, query := range []string{"# One.\n/**/ /* Two. */ (select count(outfile_id) /*!FROM jobs */)", "WITH a AS (SELECT 1) /* b */ SELECT * FROM a"} {
		if err := (Config{URL: url, Query: query}).Validate(); err != nil {
			t.Errorf("%s: %v", query, err)
		}
	}
}

func TestUnusableURLKeepsItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:SECRET@db/app?allowAllFiles=true":   `"allowAllFiles"`,
		"mysql://u:SECRET@db/app?multiStatements=true": `"multiStatements"`,
		"mysql://u:SECRET@db/app?sslaccept=strict":     "use ssl-mode",
		"mysql://u:SECRET@db/app?ssl-mode=always":      "VERIFY_IDENTITY",
		"mysql://u:SECRET@db/app?time_zone=UTC',a='1":  "not a zone",
		"mysql://u:SECRET@db/app?pool=5;charset=utf8":  "join them with &",
		"mysql://u:12?SECRET=x@db/app":                 "percent-encode",
		"mysql://u:12#SECRET@db/app":                   "percent-encode",
		"mysql://u:a@SECRET/b@db/app":                  "percent-encode",
		"mysql://u:SECRET@tcp(db:3306)/app":            "Go driver's form",
		"u:SECRET@unix(/run/mysqld.sock)/app":          "Go driver's form",
		"mysql://u:SECRET@/app":                        "names no host",
	} {
		if err := (Config{URL: url, Query: "SELECT 1"}).Validate(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s: got %v, want %s without the password", url, err, want)
		}
	}
}
