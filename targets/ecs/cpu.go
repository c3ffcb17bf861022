package ecs

import (
	"context"
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/cpumean"
)

const (
	withoutCloudWatch = "the CPU of ECS tasks is unknown and a pool with cpu_percent will not scale down"
	// maxCPULag allows for CloudWatch being some minutes late, and for one more until the next fetch.
	maxCPULag = 7 * time.Minute
	// displayEvery is how often a figure that is only for display is fetched. AWS charges for each fetch.
	displayEvery = 10 * time.Minute
)

func cpuMetric(service address) awsconn.Metric {
	return awsconn.Metric{
		Namespace: "AWS/ECS", Name: "CPUUtilization", Statistic: "Average",
		Dimensions: []awsconn.Dimension{{Name: "ClusterName", Value: service.cluster.name}, {Name: "ServiceName", Value: service.service.name}},
	}
}

// readCPU has the next figure fetched if ctx's need calls for one, and returns the last at once.
func readCPU(ctx context.Context, watch *awsconn.Watch) (percent *float64, lagSeconds float64) {
	percent, lagSeconds, wantsNext := cpuFor(cpumean.NeedOf(ctx), watch.Last(), time.Now())
	if wantsNext {
		watch.Latest()
	}
	return percent, lagSeconds
}

// cpuFor is cpuOf, but where no rule needs it, a figure that was recent when it was fetched stands until the next is overdue.
func cpuFor(need cpumean.Need, reading awsconn.Reading, now time.Time) (percent *float64, lagSeconds float64, wantsNext bool) {
	age := now.Sub(reading.At).Round(time.Millisecond)
	if percent, lagSeconds = cpuOf(reading, reading.At); need != cpumean.ForRule && percent != nil && age <= displayEvery+awsconn.Period {
		return percent, lagSeconds + age.Seconds(), need != cpumean.ForDisplay || age >= displayEvery
	}
	percent, lagSeconds = cpuOf(reading, now)
	return percent, lagSeconds, true
}

// cpuOf returns the newest minute's mean, which is nil if there is no recent one, and how long ago that minute began.
func cpuOf(reading awsconn.Reading, now time.Time) (percent *float64, lagSeconds float64) {
	if len(reading.Series) == 0 || len(reading.Series[0]) == 0 {
		return nil, 0
	}
	points := reading.Series[0]
	newest := points[len(points)-1]
	lag := now.Sub(newest.Start)
	if lag > maxCPULag {
		return nil, 0
	}
	return &newest.Value, max(0, lag.Round(time.Millisecond).Seconds())
}
