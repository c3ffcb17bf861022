package testserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// MotoRegion is the region that Moto's helpers use, and that Isolated sets.
const MotoRegion = "us-east-1"

// Moto is a running emulator of AWS. Its helpers speak plain HTTP, so that
// tests which start other servers need not link the AWS SDK.
type Moto struct {
	*Process
	Addr string
	// URL is the endpoint of every service.
	URL string
}

// StartMoto starts moto. Each service takes a second or more to answer its first call.
func StartMoto(t testing.TB) *Moto {
	t.Helper()
	program, port := Find(t, "moto/bin/moto_server", "moto_server"), Port(t)
	server := &Moto{Process: Start(t, exec.Command(program, "-H", "127.0.0.1", "-p", port)), Addr: "127.0.0.1:" + port}
	server.URL = "http://" + server.Addr
	server.WaitReady(t, Listening(server.Addr))
	return server
}

// motoServices holds how each service is addressed, by its prefix in IAM actions.
var motoServices = map[string]struct{ signingName, target, jsonVersion string }{
	"application-autoscaling": {"application-autoscaling", "AnyScaleFrontendService", "1.1"},
	"cloudwatch":              {"monitoring", "GraniteServiceVersion20100801", "1.0"},
	"dynamodb":                {"dynamodb", "DynamoDB_20120810", "1.0"},
	"ecs":                     {"ecs", "AmazonEC2ContainerServiceV20141113", "1.1"},
	"sqs":                     {"sqs", "AmazonSQS", "1.0"},
}

// Call makes any call, named like "sqs:PurgeQueue", with a JSON request. It decodes the reply into reply, unless that is nil.
func (m *Moto) Call(t testing.TB, action, request string, reply any) {
	t.Helper()
	prefix, operation, _ := strings.Cut(action, ":")
	service, known := motoServices[prefix]
	if !known {
		t.Fatalf("%s: add its service to motoServices", action)
	}
	body, err := call(http.MethodPost, m.URL, request, http.Header{
		"Content-Type": {"application/x-amz-json-" + service.jsonVersion},
		"X-Amz-Target": {service.target + "." + operation},
		// moto routes by the credential's scope and checks no signature.
		"Authorization": {fmt.Sprintf(
			"AWS4-HMAC-SHA256 Credential=test/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", MotoRegion, service.signingName)},
	})
	if err == nil && reply != nil {
		err = json.Unmarshal([]byte(body), reply)
	}
	if err != nil {
		t.Fatalf("%s: %v", action, err)
	}
}

// CreateQueue makes a queue, FIFO if its name ends in .fifo, and returns its URL.
func (m *Moto) CreateQueue(t testing.TB, name string) string {
	t.Helper()
	attributes := `{}`
	if strings.HasSuffix(name, ".fifo") {
		attributes = `{"FifoQueue":"true"}`
	}
	var reply struct{ QueueURL string }
	m.Call(t, "sqs:CreateQueue", fmt.Sprintf(`{"QueueName":%q,"Attributes":%s}`, name, attributes), &reply)
	return reply.QueueURL
}

// SendMessages adds n messages to a standard queue. moto walks the whole queue
// for each one, so the time grows with the square of the depth: stay under 1,000.
func (m *Moto) SendMessages(t testing.TB, queueURL string, n int) {
	t.Helper()
	const maxBatch = 10
	for ; n > 0; n -= maxBatch {
		entries := make([]string, min(n, maxBatch))
		for i := range entries {
			entries[i] = `{"Id":"` + strconv.Itoa(i) + `","MessageBody":"job"}`
		}
		m.Call(t, "sqs:SendMessageBatch", fmt.Sprintf(`{"QueueUrl":%q,"Entries":[%s]}`, queueURL, strings.Join(entries, ",")), nil)
	}
}

// PurgeQueue empties a queue.
func (m *Moto) PurgeQueue(t testing.TB, queueURL string) {
	t.Helper()
	m.Call(t, "sqs:PurgeQueue", fmt.Sprintf(`{"QueueUrl":%q}`, queueURL), nil)
}

// PutQueueMetric records one of a queue's CloudWatch metrics, of which moto makes none itself.
func (m *Moto) PutQueueMetric(t testing.TB, queueName, metric string, at time.Time, value float64) {
	t.Helper()
	m.putMetric(t, "AWS/SQS", metric, fmt.Sprintf(`{"Name":"QueueName","Value":%q}`, queueName), at, value)
}

// PutServiceCPU records a service's CPU in CloudWatch.
func (m *Moto) PutServiceCPU(t testing.TB, cluster, service string, at time.Time, percent float64) {
	t.Helper()
	dimensions := fmt.Sprintf(`{"Name":"ClusterName","Value":%q},{"Name":"ServiceName","Value":%q}`, cluster, service)
	m.putMetric(t, "AWS/ECS", "CPUUtilization", dimensions, at, percent)
}

func (m *Moto) putMetric(t testing.TB, namespace, metric, dimensions string, at time.Time, value float64) {
	t.Helper()
	m.Call(t, "cloudwatch:PutMetricData", fmt.Sprintf(
		`{"Namespace":%q,"MetricData":[{"MetricName":%q,"Dimensions":[%s],"Timestamp":%d,"Value":%g}]}`,
		namespace, metric, dimensions, at.Unix(), value), nil)
}

// CreateService makes an ECS service with all its tasks running, and its cluster if need be.
func (m *Moto) CreateService(t testing.TB, cluster, service string, desired int) {
	t.Helper()
	m.Call(t, "ecs:CreateCluster", fmt.Sprintf(`{"clusterName":%q}`, cluster), nil)
	m.Call(t, "ecs:RegisterTaskDefinition", `{"family":"worker","containerDefinitions":[{"name":"worker","image":"worker","memory":64}]}`, nil)
	m.Call(t, "ecs:CreateService", fmt.Sprintf(`{"cluster":%q,"serviceName":%q,"taskDefinition":"worker","desiredCount":%d}`, cluster, service, desired), nil)
	// moto's tasks run only once the count has been updated.
	m.SetDesiredCount(t, cluster, service, desired)
}

// SetDesiredCount changes a service's count, as a redeploy or another scaler would.
func (m *Moto) SetDesiredCount(t testing.TB, cluster, service string, desired int) {
	t.Helper()
	m.Call(t, "ecs:UpdateService", fmt.Sprintf(`{"cluster":%q,"service":%q,"desiredCount":%d}`, cluster, service, desired), nil)
}

// DesiredCount returns the count that a service has been asked for.
func (m *Moto) DesiredCount(t testing.TB, cluster, service string) int {
	t.Helper()
	var reply struct{ Services []struct{ DesiredCount int } }
	m.Call(t, "ecs:DescribeServices", fmt.Sprintf(`{"cluster":%q,"services":[%q]}`, cluster, service), &reply)
	if len(reply.Services) != 1 {
		t.Fatalf("cluster %s has no service %s", cluster, service)
	}
	return reply.Services[0].DesiredCount
}

// CreateLeaseTable makes a DynamoDB table fit to hold a lease.
func (m *Moto) CreateLeaseTable(t testing.TB, name string) {
	t.Helper()
	m.Call(t, "dynamodb:CreateTable", fmt.Sprintf(`{"TableName":%q,"BillingMode":"PAY_PER_REQUEST",
		"AttributeDefinitions":[{"AttributeName":"id","AttributeType":"S"}],"KeySchema":[{"AttributeName":"id","KeyType":"HASH"}]}`, name), nil)
}
