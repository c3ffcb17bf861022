package mysql

import (
	"strings"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
	"github.com/qscaled/qscaled/internal/setting"
)

// Config is a source of type "mysql". It takes Layout and Queue, or Query.
type Config struct {
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Password replaces any in the URL.
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	TLS          TLS    `koanf:"tls"`

	// Layout is the job library: laravel or solid_queue.
	Layout string `koanf:"layout,lower"`
	// Queue is the queue's name, and for Query the value of every ?.
	Queue string `koanf:"queue"`
	// Table is the table of jobs for laravel, with any prefix.
	Table string `koanf:"table"`
	// RetryAfter is when Laravel gives a reserved job to another worker.
	RetryAfter time.Duration `koanf:"retry_after"`
	// JobTimeout is the longest that a job of solid_queue can run. One that started longer ago has lost its worker.
	JobTimeout time.Duration `koanf:"job_timeout"`
	// CountLimit is where a layout stops counting.
	CountLimit int `koanf:"count_limit"`
	// Query is a SELECT that returns one row, whose columns are named as in the queue object.
	Query string `koanf:"query"`
	// Timeout is when the server ends a statement.
	Timeout time.Duration `koanf:"timeout"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error {
	var problems setting.Problems
	problems.Nest("", database.Validate(c.settings()))
	if strings.TrimSpace(c.Query) != "" {
		problems.Nest("query", checkQuery(c.Query))
	}
	return problems.Err()
}

func (c Config) settings() sqlqueue.Settings {
	return sqlqueue.Settings{
		URL: c.URL, URLFile: c.URLFile, Password: c.Password, PasswordFile: c.PasswordFile, TLS: c.TLS,
		Layout: c.Layout, Queue: c.Queue, Table: c.Table, RetryAfter: c.RetryAfter, JobTimeout: c.JobTimeout, CountLimit: c.CountLimit,
		Query: c.Query, Timeout: c.Timeout,
	}
}
