package config

import (
	"github.com/qscaled/qscaled/internal/setting"
	"github.com/qscaled/qscaled/internal/setting/label"
)

// A Notifier is one [[notify]] table.
type Notifier struct {
	Adapter
	Match label.Selector `koanf:"match,trim"`
	// Alerts names the alerts that it is sent. If it is nil, all are.
	Alerts []string `koanf:"alerts,lower"`
	// File is the included file that holds it, or "" for the main one.
	File string
	// key is the table's path in its file.
	key string
}

// Reaches reports whether the notifier's file lets it hear of a pool. One in an included file hears of that file's pools only.
func (n Notifier) Reaches(pool Pool) bool { return n.File == "" || n.File == pool.File }

func (d *decoder) notifiers(node any) (notifiers []Notifier) {
	catalog := d.options.Catalog
	for i, entry := range asList(node) {
		path := setting.Index("notify", i)
		n := Notifier{Adapter: d.adapter(path, entry, catalog.Notifiers, "match", "alerts"), key: path}
		d.fill(path, only(asTable(entry), "match", "alerts"), &n)
		d.validate(path+".match", label.Set(n.Match).Validate())
		if n.Alerts != nil && len(n.Alerts) == 0 {
			d.fail(path+".alerts", "must name at least one alert; leave it out for all of them")
		}
		for j, alert := range n.Alerts {
			if key := setting.Index(path+".alerts", j); !d.isInvalid(key) {
				d.problems.OneOf(key, alert, catalog.Alerts...)
			}
		}
		notifiers = append(notifiers, n)
	}
	return notifiers
}
