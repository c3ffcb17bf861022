package scaler

import (
	"math/big"
	"strconv"
)

// decimal is a finite x as it was written, so that 21 / 0.7 is 30 and not a hair over.
func decimal(x float64) *big.Rat {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'g', -1, 64))
	return exact
}

func whole[T int | int64](n T) *big.Rat { return new(big.Rat).SetInt64(int64(n)) }

// ceilWorkers rounds a non-negative amount up to a count, stopping at mostWorkers.
func ceilWorkers(x *big.Rat) int {
	quotient, remainder := new(big.Int).QuoRem(x.Num(), x.Denom(), new(big.Int))
	if !quotient.IsInt64() || quotient.Int64() >= mostWorkers {
		return mostWorkers
	}
	return int(quotient.Int64()) + remainder.Sign()
}

// nearCount reports whether need / count is within tolerance of 1.
func nearCount(need *big.Rat, count int, tolerance *big.Rat) bool {
	if count == 0 {
		return false
	}
	gap := new(big.Rat).Sub(need, whole(count))
	return gap.Abs(gap).Cmp(new(big.Rat).Mul(tolerance, whole(count))) <= 0
}
