package awsconn

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/schemas"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
)

const (
	getMetricData = "cloudwatch:GetMetricData"
	maxPages      = 20
)

type cloudWatch struct{ *Client[*cloudwatch.Client] }

func newCloudWatch(settings Settings) cloudWatch {
	return cloudWatch{NewClient(settings, func(cfg aws.Config) *cloudwatch.Client {
		return cloudwatch.NewFromConfig(cfg, func(o *cloudwatch.Options) {
			// AWS takes both JSON and the SDK's default, CBOR. Emulators take only JSON.
			o.Protocol = awsjson.New10(schemas.GraniteServiceVersion20100801)
		})
	})}
}

func (c cloudWatch) fetch(ctx context.Context, metrics []Metric, from, to time.Time) ([][]Point, error) {
	// The end is exclusive and counts in whole seconds.
	input := &cloudwatch.GetMetricDataInput{StartTime: &from, EndTime: new(to.Truncate(time.Second).Add(time.Second))}
	indexOf := make(map[string]int, len(metrics))
	for i, metric := range metrics {
		id := "m" + strconv.Itoa(i)
		indexOf[id] = i
		input.MetricDataQueries = append(input.MetricDataQueries, metric.query(id))
	}
	series := make([][]Point, len(metrics))
	for range maxPages {
		page, err := Call(ctx, c.Client, getMetricData, (*cloudwatch.Client).GetMetricData, input)
		if err != nil {
			return nil, err
		}
		for _, result := range page.MetricDataResults {
			i, asked := indexOf[aws.ToString(result.Id)]
			if !asked {
				continue
			}
			points, err := pointsOf(result)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", getMetricData, metrics[i].Name, err)
			}
			series[i] = append(series[i], points...)
		}
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" {
			for _, points := range series {
				slices.SortFunc(points, func(a, b Point) int { return a.Start.Compare(b.Start) })
			}
			return series, nil
		}
	}
	return nil, fmt.Errorf("%s: the reply has over %d pages; check endpoint", getMetricData, maxPages)
}

func (m Metric) query(id string) types.MetricDataQuery {
	metric := &types.Metric{Namespace: &m.Namespace, MetricName: &m.Name}
	for _, dimension := range m.Dimensions {
		metric.Dimensions = append(metric.Dimensions, types.Dimension{Name: &dimension.Name, Value: &dimension.Value})
	}
	query := types.MetricDataQuery{
		Id:         &id,
		MetricStat: &types.MetricStat{Metric: metric, Stat: &m.Statistic, Period: new(int32(Period.Seconds()))},
	}
	if m.Account != "" {
		query.AccountId = &m.Account
	}
	return query
}

func pointsOf(result types.MetricDataResult) ([]Point, error) {
	if result.StatusCode == types.StatusCodeForbidden {
		return nil, &Error{Code: codeForbidden, text: "CloudWatch answered Forbidden; another account's metrics can be read only from a monitoring account that is linked to it"}
	}
	if result.StatusCode == types.StatusCodeInternalError {
		return nil, fmt.Errorf("CloudWatch answered %s", result.StatusCode)
	}
	if len(result.Timestamps) != len(result.Values) {
		return nil, fmt.Errorf("got %d times for %d values", len(result.Timestamps), len(result.Values))
	}
	points := make([]Point, 0, len(result.Values))
	for i, value := range result.Values {
		// Every metric read here is a count, an age or a percentage, so anything else is no reading.
		if value >= 0 && value <= math.MaxInt64>>10 {
			points = append(points, Point{result.Timestamps[i], value})
		}
	}
	return points, nil
}
