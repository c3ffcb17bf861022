// Package fading has what averages that forget the past have in common.
package fading

import "math"

// Tiny is the size below which a fading figure becomes zero, which keeps it out of the saved state.
const Tiny = 1e-9

// Kept is the share of an average that is kept after so much of its memory has passed.
func Kept(passed, memory float64) float64 { return math.Exp(-passed / memory) }

// Trim turns a figure under Tiny into zero.
func Trim(x float64) float64 {
	if math.Abs(x) < Tiny {
		return 0
	}
	return x
}
