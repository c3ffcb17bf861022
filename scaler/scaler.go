// Package scaler decides how many workers a queue needs. It does no I/O and reads no clock.
package scaler

// A Scaler decides for one pool.
type Scaler struct {
	policy    Policy
	schedules []compiledSchedule
}
