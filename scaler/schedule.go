package scaler

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // A scratch image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/qscaled/qscaled/internal/setting"
)

// A Schedule replaces a pool's bounds for Duration from each time that Cron matches.
type Schedule struct {
	// Cron has five fields: minute, hour, day of month, month, day of week.
	Cron     string        `koanf:"cron,required"`
	Duration time.Duration `koanf:"duration,required"`
	// Timezone is an IANA name. Empty is UTC.
	Timezone string `koanf:"timezone"`
	// A nil bound stays the pool's.
	Min *int `koanf:"min"`
	Max *int `koanf:"max"`
}

type compiledSchedule struct {
	// wallTimes matches clock-face times, carried as UTC.
	wallTimes cron.Schedule
	// fixedHour says that the cron names its hours one by one, and not as *, a range or a step.
	fixedHour bool
	zone      *time.Location
	duration  time.Duration
	min, max  int
}

var cronParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

func (s Schedule) compile(pool Policy) (compiledSchedule, error) {
	var problems setting.Problems
	c := compiledSchedule{duration: s.Duration, min: valueOr(s.Min, pool.Min), max: valueOr(s.Max, pool.Max)}
	var err error
	fields := strings.Fields(s.Cron)
	if len(fields) != 5 || strings.Contains(s.Cron, "=") {
		problems.Add("cron", `%q must have five fields, such as "0 8 * * mon-fri"`, s.Cron)
	} else if c.wallTimes, err = cronParser.Parse("TZ=UTC " + strings.Join(withSundayAsZero(fields), " ")); err != nil {
		problems.Add("cron", "%q: %v", s.Cron, err)
	} else if c.wallTimes.Next(time.Unix(0, 0)).IsZero() {
		problems.Add("cron", "%q names a date that does not exist", s.Cron)
	} else {
		c.fixedHour = !strings.ContainsAny(fields[1], "*?-/")
	}
	if c.zone, err = time.LoadLocation(cmp.Or(s.Timezone, "UTC")); err != nil {
		problems.Add("timezone", `%q is not a zone name such as "Europe/Berlin"`, s.Timezone)
	}
	if s.Duration <= 0 {
		problems.Add("duration", `must be above 0, such as "10h"`)
	}
	checkCount(&problems, "min", valueOr(s.Min, 0))
	checkCount(&problems, "max", valueOr(s.Max, 0))
	switch {
	case s.Min == nil && s.Max == nil:
		problems.Add("min", "a schedule needs min, max or both")
	case c.min > c.max && s.Min != nil:
		problems.Add("min", "%d is above max %d: set a higher max in the schedule", c.min, c.max)
	case c.min > c.max:
		problems.Add("max", "%d is below min %d: set a lower min in the schedule", c.max, c.min)
	}
	return c, problems.Err()
}

// withSundayAsZero rewrites the day-of-week 7, which crontab takes and the parser does not.
func withSundayAsZero(fields []string) []string {
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		if day == "7" {
			days[i] = "0"
		} else if first, isRange := strings.CutSuffix(day, "-7"); isRange {
			days[i] = first + "-6,0"
		}
	}
	return append(fields[:4:4], strings.Join(days, ","))
}

// activeUntil returns when a spell that covers now ends, or zero if none does.
func (c compiledSchedule) activeUntil(now time.Time) time.Time {
	// Searching on the clock face, from far enough back for any change of offset, means that
	// a start which summer time skips or repeats still happens exactly once.
	const widestShift = 2 * time.Hour
	earliest := now.Add(-c.duration)
	wall := c.wallTimes.Next(clockFace(earliest.In(c.zone)).Add(-widestShift))
	for ; !wall.IsZero(); wall = c.wallTimes.Next(wall) {
		start := c.instant(wall)
		if start.After(now) {
			break
		}
		if start.After(earliest) {
			return start.Add(c.duration)
		}
	}
	if c.fixedHour {
		return time.Time{}
	}
	// Any other cron also starts in the hour that winter time repeats, so search again since the last change of offset.
	local := now.In(c.zone)
	if changed, _ := local.ZoneBounds(); changed.After(earliest) {
		earliest = changed.Add(-time.Nanosecond)
	}
	shift := clockFace(local).Sub(now)
	if wall := c.wallTimes.Next(earliest.UTC().Add(shift)); !wall.IsZero() && !wall.After(clockFace(local)) {
		return wall.Add(c.duration - shift)
	}
	return time.Time{}
}

// instant is the first moment at which the zone's clocks show wall or later.
func (c compiledSchedule) instant(wall time.Time) time.Time {
	const widestOffset = 15 * time.Hour
	for from := wall.Add(-widestOffset).In(c.zone); ; {
		_, offset := from.Zone()
		_, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			// Beyond a zone's table, ZoneBounds ends a leap year a day early.
			end = from.Add(time.Hour)
		}
		at := wall.Add(-time.Duration(offset) * time.Second)
		if at.Before(from) {
			return from
		}
		if end.IsZero() || at.Before(end) {
			return at
		}
		from = end
	}
}

func clockFace(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}
