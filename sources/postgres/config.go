package postgres

import (
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/secret"
)

const (
	defaultTimeout    = 3 * time.Second
	defaultCountLimit = 100_000
)

// Config is a source of type "postgres". It takes Layout and Queue, or Query.
type Config struct {
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Password replaces any in the URL.
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	TLS          TLS    `koanf:"tls"`

	// Layout is the job library: river, pg_boss or graphile.
	Layout string `koanf:"layout,lower"`
	// Queue is the queue's name, for graphile the task's, and for Query the value of $1.
	Queue string `koanf:"queue"`
	// Schema holds the library's tables, where that is not the library's default.
	Schema string `koanf:"schema"`
	// CountLimit is where a layout stops counting.
	CountLimit int `koanf:"count_limit"`
	// JobTimeout is the longest that a layout's job can run. One that started longer ago has lost its worker.
	JobTimeout time.Duration `koanf:"job_timeout"`
	// Query returns one row, whose columns are named as in the queue object.
	Query string `koanf:"query"`
	// Timeout is the statement timeout.
	Timeout time.Duration `koanf:"timeout"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	var problems setting.Problems
	secret.Check(&problems, "url", c.URL, c.URLFile)
	if c.URLFile == "" {
		_, err := libpqURL(c.URL)
		problems.Nest("url", err)
	}
	secret.Check(&problems, "password", c.Password, c.PasswordFile)
	problems.Nest("tls", c.TLS.Validate())

	switch hasQuery := strings.TrimSpace(c.Query) != ""; {
	case hasQuery && c.Layout != "":
		problems.Add("query", "set layout or query, not both")
	case hasQuery:
		c.checkQuery(&problems)
	case c.Layout == "":
		problems.Add("layout", "is required unless there is a query: one of %s", strings.Join(layoutNames, ", "))
	default:
		problems.OneOf("layout", c.Layout, layoutNames...)
		problems.Require("queue", c.Queue, "the name of the queue or, for graphile, of the task")
	}
	switch {
	case c.CountLimit < 0:
		problems.Add("count_limit", "must be positive")
	case c.CountLimit > 0 && c.Query != "":
		problems.Add("count_limit", "applies only to a layout: put a LIMIT in the query")
	}
	switch {
	case c.JobTimeout < 0:
		problems.Add("job_timeout", "must be positive")
	case c.JobTimeout > 0 && c.Query != "":
		problems.Add("job_timeout", "applies only to a layout: leave such jobs out of the query's in_flight")
	}
	if c.Timeout < 0 {
		problems.Add("timeout", "must be positive")
	}
	return problems.Err()
}

func (c Config) checkQuery(problems *setting.Problems) {
	if c.Queue != "" && !strings.Contains(c.Query, "$1") {
		problems.Add("queue", "is passed to the query as $1, which the query does not use")
	}
	if c.Schema != "" {
		problems.Add("schema", "applies only to a layout: name the schema in the query")
	}
}
