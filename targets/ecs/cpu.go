package ecs

import (
	"time"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
)

const (
	withoutCloudWatch = "the CPU of ECS tasks is unknown and a pool with cpu_percent will not scale down"
	// maxCPULag allows for CloudWatch being some minutes late, and for one more until the next fetch.
	maxCPULag = 7 * time.Minute
)

func cpuMetric(service address) awsconn.Metric {
	return awsconn.Metric{
		Namespace: "AWS/ECS", Name: "CPUUtilization", Statistic: "Average",
		Dimensions: []awsconn.Dimension{{Name: "ClusterName", Value: service.cluster.name}, {Name: "ServiceName", Value: service.service.name}},
	}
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
