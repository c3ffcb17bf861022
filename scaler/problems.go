package scaler

import "github.com/qscaled/qscaled/internal/setting"

// Problems is the error that Validate returns, here and in each adapter. It lists every mistake.
type Problems = setting.Problems

// A Problem is one mistake, with the key of the setting that it is in.
type Problem = setting.Problem
