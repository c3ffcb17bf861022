package scaler

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// A Rate limits the change in workers over a minute. The zero value is no limit.
type Rate struct {
	// Workers is a fixed number of workers.
	Workers int
	// Percent is a share of the count a minute ago, rounded up and at least one worker.
	Percent float64
}

// UnmarshalText reads a count such as "5" or a share such as "50%".
func (r *Rate) UnmarshalText(text []byte) error {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	var (
		rate Rate
		err  error
	)
	if isPercent {
		rate.Percent, err = strconv.ParseFloat(strings.TrimSpace(number), 64)
	} else {
		rate.Workers, err = strconv.Atoi(number)
	}
	if err != nil || rate == (Rate{}) || rate.validate() != nil {
		return fmt.Errorf(`%q is not a whole number of workers above 0, or a share such as "50%%"; leave it out for no limit`, text)
	}
	*r = rate
	return nil
}

func (r Rate) validate() error {
	if r.Workers < 0 || r.Workers > mostWorkers || !isAmount(r.Percent) || r.Workers > 0 && r.Percent > 0 {
		return errors.New("must be either a count or a percentage, above 0")
	}
	return nil
}

// allowance is how many workers may come or go in a minute that began with the given count.
func (r Rate) allowance(minuteAgo int) int {
	if r.Percent == 0 {
		return r.Workers
	}
	share := new(big.Rat).Mul(decimal(r.Percent), big.NewRat(int64(minuteAgo), 100))
	return max(1, ceilWorkers(share))
}
