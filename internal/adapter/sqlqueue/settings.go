package sqlqueue

import (
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

// The layouts whose libraries have settings of their own, or run on both databases.
const (
	Laravel    = "laravel"
	SolidQueue = "solid_queue"
	GoodJob    = "good_job"
)

const (
	defaultTimeout    = 3 * time.Second
	defaultCountLimit = 100_000
)

// Settings has the fields of both sources' Config, which describe them.
type Settings struct {
	URL, URLFile           string
	Password, PasswordFile string
	TLS                    connect.TLS

	Layout, Queue, Schema, Table string
	CountLimit                   int
	JobTimeout, RetryAfter       time.Duration
	EnablePauses                 bool
	Query                        string
	Timeout                      time.Duration
}

// Validate reports every mistake in the settings.
func (d *Driver) Validate(s Settings) error {
	var problems setting.Problems
	secret.Check(&problems, "url", s.URL, s.URLFile)
	if s.URLFile == "" {
		problems.Nest("url", d.CheckURL(s.URL))
	}
	secret.Check(&problems, "password", s.Password, s.PasswordFile)
	problems.Nest("tls", s.TLS.Validate())

	switch hasQuery := strings.TrimSpace(s.Query) != ""; {
	case hasQuery && s.Layout != "":
		problems.Add("query", "set layout or query, not both")
	case hasQuery:
		s.checkQuery(&problems, d.Dialect.Parameter)
	case s.Layout == "":
		problems.Add("layout", "is required unless there is a query: one of %s", strings.Join(d.Layouts, ", "))
	default:
		problems.OneOf("layout", s.Layout, d.Layouts...)
		s.checkQueue(&problems)
	}
	s.checkLimits(&problems)
	if s.Table != "" && s.Layout != Laravel {
		problems.Add("table", "applies only to the laravel layout")
	}
	if s.EnablePauses && s.Layout != GoodJob {
		problems.Add("enable_pauses", "applies only to the good_job layout")
	}
	return problems.Err()
}

func (s Settings) checkQuery(problems *setting.Problems, parameter string) {
	if s.Queue != "" && !strings.Contains(s.Query, parameter) {
		problems.Add("queue", "is passed to the query as %s, which the query does not use", parameter)
	}
	if s.Schema != "" {
		problems.Add("schema", "applies only to a layout: name the schema in the query")
	}
}

// checkQueue refuses what is copied from a worker's settings but names no queue, since it would read as empty.
func (s Settings) checkQueue(problems *setting.Problems) {
	if s.Layout != Laravel && s.Layout != SolidQueue && s.Layout != GoodJob {
		problems.Require("queue", s.Queue, "the name of the queue or, for graphile, of the task")
		return
	}
	problems.Require("queue", s.Queue, `the name of the queue, such as "default"`)
	switch {
	case strings.Contains(s.Queue, ","):
		problems.Add("queue", `has a comma: write several queues as a list, such as ["high", "default"]`)
	case s.Layout == Laravel && strings.Contains(s.Queue, "*"):
		problems.Add("queue", `has a *, which Laravel's workers do not take: list the queues, such as ["high", "default"]`)
	case strings.Contains(strings.TrimSuffix(s.Queue, "*"), "*"):
		problems.Add("queue", `can have a * only at its end, such as "mail*"`)
	}
}

func (s Settings) checkLimits(problems *setting.Problems) {
	switch {
	case s.CountLimit < 0:
		problems.Add("count_limit", "must be positive")
	case s.CountLimit > 0 && s.Query != "":
		problems.Add("count_limit", "applies only to a layout: put a LIMIT in the query")
	}
	switch {
	case s.JobTimeout < 0:
		problems.Add("job_timeout", "must be positive")
	case s.JobTimeout > 0 && s.Query != "":
		problems.Add("job_timeout", "applies only to a layout: leave such jobs out of the query's in_flight")
	case s.JobTimeout > 0 && s.Layout == Laravel:
		problems.Add("job_timeout", "does not apply to the laravel layout: set retry_after")
	}
	switch {
	case s.RetryAfter != 0 && s.Layout != Laravel:
		problems.Add("retry_after", "applies only to the laravel layout")
	case s.RetryAfter != 0 && s.RetryAfter < time.Second:
		problems.Add("retry_after", "must be at least 1s")
	}
	if s.Timeout < 0 {
		problems.Add("timeout", "must be positive")
	}
}
