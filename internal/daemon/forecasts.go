package daemon

import (
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/pool"
	"github.com/qscaled/qscaled/internal/daemon/wallclock"
	"github.com/qscaled/qscaled/internal/store/history"
	"github.com/qscaled/qscaled/internal/store/state"
)

const (
	// forecastSavedEvery is how much of its learning a crash can cost a forecast whose patterns have not changed.
	forecastSavedEvery = 30 * time.Minute
	// forecastsPerWrite bounds the memory that one transaction takes.
	forecastsPerWrite = 100
)

// A forecastKeeper saves what the forecasts have learnt, which is too large to go with every save. It belongs to the disk's goroutine.
type forecastKeeper struct {
	d *Daemon
	// stored is what the store holds, as far as this copy knows.
	stored map[string]storedForecast
	// upToDate says that the store has been read since the lease term began. Nothing is written before, as the store may know more.
	upToDate bool
	term     int64
	// checked is when the pools whose turn had come were last saved.
	checked time.Time
}

type storedForecast struct {
	// heading has no History.
	heading  state.Forecast
	checksum uint32
}

func storedAs(record []byte) storedForecast {
	heading := state.ForecastOf(record)
	heading.History = nil
	return storedForecast{heading, crc32.ChecksumIEEE(record)}
}

// restore gives the pools each stored forecast that this copy has not read or written itself.
// Another copy has written those, if it shares the directory.
func (k *forecastKeeper) restore() {
	d, found := k.d, map[string]storedForecast{}
	if d.disk.lock == nil {
		return // The store is another daemon's.
	}
	term := d.leaseTerm.Load()
	err := d.disk.history.Forecasts(func(name string, record []byte) {
		if found[name] = storedAs(record); found[name].checksum != k.stored[name].checksum {
			d.restoreForecast(name, state.ForecastOf(record))
		}
	})
	if k.upToDate = err == nil || errors.Is(err, history.ErrDamaged); !k.upToDate {
		d.disk.noteHistory(err)
		return
	}
	if k.stored, k.term, k.checked = found, term, wallclock.Now(); err != nil {
		d.log.Warn("cannot read every saved forecast, so some pools may learn theirs again", "error", err)
	}
}

func (d *Daemon) restoreForecast(name string, forecast state.Forecast) {
	d.adopting.Lock()
	defer d.adopting.Unlock()
	if runner := d.pools.Load().byName[name]; runner != nil {
		runner.RestoreForecast(forecast)
	} else if saved, isSkipped := d.skipped[name]; isSkipped {
		saved.Forecast = forecast
		d.skipped[name] = saved
	}
}

// save follows a save of everything else. When the daemon is stopping, every pool is due.
func (k *forecastKeeper) save(stopping bool) {
	d := k.d
	if d.disk.lock == nil || d.disk.historyErr != nil || d.elector != nil && !d.elector.HeldLast() {
		return
	}
	defer d.disk.report()
	if !k.upToDate || k.term != d.leaseTerm.Load() {
		if k.restore(); !k.upToDate {
			return
		}
	}
	now := wallclock.Now()
	runners, removed := k.pools()
	var due []*pool.Runner
	for i, runner := range runners {
		// Neighbours by name have their turns together, as they share the store's pages.
		turn := forecastSavedEvery / time.Duration(len(runners)) * time.Duration(i)
		hasTurn := !now.Add(-turn).Truncate(forecastSavedEvery).Equal(k.checked.Add(-turn).Truncate(forecastSavedEvery))
		if stopping || hasTurn || runner.HasOutgrown(k.stored[runner.Name()].heading) {
			due = append(due, runner)
		}
	}
	for len(due)+len(removed) > 0 {
		n := min(len(due), forecastsPerWrite)
		if !k.write(due[:n], removed) {
			return
		}
		due, removed = due[n:], nil
	}
	k.checked = now
}

// pools returns those that have a forecast, and the names of the records that no pool is expected to need.
func (k *forecastKeeper) pools() (runners []*pool.Runner, removed []string) {
	k.d.adopting.Lock()
	defer k.d.adopting.Unlock()
	all := k.d.pools.Load()
	for name := range k.stored {
		_, isSkipped := k.d.skipped[name]
		if runner := all.byName[name]; !isSkipped && (runner == nil || !runner.Forecasts()) {
			removed = append(removed, name)
		}
	}
	return slices.DeleteFunc(slices.Clone(all.sorted), func(r *pool.Runner) bool { return !r.Forecasts() }), removed
}

func (k *forecastKeeper) write(runners []*pool.Runner, removed []string) (done bool) {
	written := map[string]storedForecast{}
	err := k.d.disk.history.WriteForecasts(func(yield func(string, []byte) bool) {
		for _, runner := range runners {
			record := runner.SaveForecast().Record()
			if written[runner.Name()] = storedAs(record); !yield(runner.Name(), record) {
				return
			}
		}
	}, removed)
	if !k.d.disk.noteHistory(err) {
		return false
	}
	for _, name := range removed {
		delete(k.stored, name)
	}
	maps.Copy(k.stored, written)
	return true
}
