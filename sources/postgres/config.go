package postgres

import (
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/sqlqueue"
)

// Config is a source of type "postgres". It takes Layout and Queue, or Query.
type Config struct {
	URL     string `koanf:"url"`
	URLFile string `koanf:"url_file"`
	// Password replaces any in the URL.
	Password     string `koanf:"password"`
	PasswordFile string `koanf:"password_file"`
	TLS          TLS    `koanf:"tls"`

	// Layout is the job library: river, pg_boss, graphile, laravel, solid_queue or good_job.
	Layout string `koanf:"layout,lower"`
	// Queue is the queue's name, for graphile the task's, and for Query the value of $1.
	Queue string `koanf:"queue"`
	// Schema holds the library's tables, where that is not the library's default.
	Schema string `koanf:"schema"`
	// Table is the table of jobs for laravel, with any prefix.
	Table string `koanf:"table"`
	// CountLimit is where a layout stops counting.
	CountLimit int `koanf:"count_limit"`
	// JobTimeout is the longest that a layout's job can run. One that started longer ago has lost its worker.
	JobTimeout time.Duration `koanf:"job_timeout"`
	// RetryAfter is when Laravel gives a reserved job to another worker.
	RetryAfter time.Duration `koanf:"retry_after"`
	// EnablePauses says that the application has GoodJob's setting of that name on.
	EnablePauses bool `koanf:"enable_pauses"`
	// Query returns one row, whose columns are named as in the queue object.
	Query string `koanf:"query"`
	// Timeout is the statement timeout.
	Timeout time.Duration `koanf:"timeout"`
}

// TLS is the type of Config.TLS.
type TLS = connect.TLS

// Validate reports every mistake in the configuration.
func (c Config) Validate() error { return driver.Validate(sqlqueue.Settings(c)) }
