package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/adapter/rotation"
	"github.com/qscaled/qscaled/internal/setting/secret"
	"github.com/qscaled/qscaled/scaler"
)

// A Connector opens sources that share connections. Its zero value is ready.
type Connector struct {
	clients connect.Shared[connect.TLS, connect.Client]
}

// Open does no I/O: the first Read connects.
func (c *Connector) Open(cfg Config) (scaler.Source, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	return &source{connector: c, config: cfg, url: secret.New("url", cfg.URL, cfg.URLFile), password: secret.New("password", cfg.Password, cfg.PasswordFile)}, nil
}

type source struct {
	connector     *Connector
	config        Config
	url, password *secret.Value

	held rotation.Holder[connect.TLS, connect.Client]
	// acksEarly is true of one of the consumers that were last seen.
	acksEarly bool
}

var _ scaler.Advisor = (*source)(nil)

func (s *source) Read(ctx context.Context) (scaler.Queue, error) {
	broker, err := s.connect()
	if err != nil {
		return scaler.Queue{}, fmt.Errorf("rabbitmq: %w", err)
	}
	info, now, err := broker.read(ctx, s.config.Queue)
	if errors.Is(err, errNotFound) {
		err = fmt.Errorf("queue %q does not exist in vhost %q: check queue, vhost and url, or declare it", s.config.Queue, broker.vhost)
		if broker.base.Path != "" {
			err = fmt.Errorf("%w; the path in url is taken as the API's prefix, so if it is a virtual host, move it to vhost", err)
		}
	}
	if err != nil {
		return scaler.Queue{}, broker.explain(err)
	}
	// A new worker's consumer is listed some seconds late, so what the last ones did stands until then.
	if len(info.Consumers.value) > 0 {
		s.acksEarly = slices.ContainsFunc(info.Consumers.value, consumer.mayAckEarly)
	}
	queue := info.reading(now)
	queue.InFlightPartial = *cmp.Or(s.config.InFlightPartial, new(s.acksEarly || info.polledWithoutAcks()))
	return queue, nil
}

func (s *source) Close() error { return s.held.Close() }

// connect returns the API with the secrets as they stand.
func (s *source) connect() (api, error) {
	rawURL, urlErr := s.url.Get()
	password, passwordErr := s.password.Get()
	if err := errors.Join(urlErr, passwordErr); err != nil {
		return api{}, err
	}
	base, err := s.config.parseURL(rawURL)
	if err != nil {
		return api{}, fmt.Errorf("the URL in %s %w", s.config.URLFile, err)
	}
	shared, err := s.held.Get(&s.connector.clients, s.config.TLS, newClient)
	if err != nil {
		return api{}, err
	}
	user, vhost := base.User, s.config.vhost(base)
	base.User, base.Fragment = nil, ""
	urlPassword, _ := user.Password()
	return api{
		client: shared, base: base, vhost: vhost,
		username: cmp.Or(s.config.Username, user.Username()), password: cmp.Or(password, urlPassword),
	}, nil
}

// read returns the queue and the broker's time.
func (a api) read(ctx context.Context, name string) (info queueInfo, now time.Time, err error) {
	now, err = a.get(ctx, name, url.Values{"columns": {queueColumns}}, &info)
	if err = cmp.Or(err, info.check()); err != nil || info.hasCounts() {
		return info, now, err
	}
	totals, err := a.totals(ctx, name)
	info.Ready, info.Unacked = totals.Ready, totals.Unacked
	return info, now, err
}

// totals gets the counts of a queue that has no statistics: it is new, or the broker collects none.
func (a api) totals(ctx context.Context, name string) (queueInfo, error) {
	query := url.Values{"columns": {queueColumns}, "disable_stats": {"true"}, "enable_queue_totals": {"true"}}
	var info queueInfo
	if _, err := a.get(ctx, name, query, &info); err != nil || info.hasCounts() {
		return info, cmp.Or(err, info.check())
	}

	// RabbitMQ 3.10 gives them only in the list of queues.
	query.Set("name", "^"+regexp.QuoteMeta(name)+"$")
	query.Set("use_regex", "true")
	listed, err := a.list(ctx, query)
	if err != nil {
		return info, err
	}
	for _, info := range listed {
		if info.Name == name && info.hasCounts() {
			return info, info.check()
		}
	}
	return info, fmt.Errorf("the broker gives no counts for queue %q: a new queue has them within seconds, otherwise check the node that holds it", name)
}

// list returns the first page of the vhost's queues.
func (a api) list(ctx context.Context, query url.Values) ([]queueInfo, error) {
	query.Set("page", "1")
	query.Set("page_size", "500")
	var page struct{ Items []queueInfo }
	_, err := a.get(ctx, "", query, &page)
	return page.Items, err
}
