// Package dynamostore keeps a lease in one DynamoDB item.
package dynamostore

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/qscaled/qscaled/internal/adapter/awsconn"
	"github.com/qscaled/qscaled/internal/adapter/connect"
	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/setting"
)

const (
	defaultKey  = "qscaled"
	maxKeyBytes = 2048

	keyAttribute     = "id"
	versionAttribute = "version"
	recordAttribute  = "record"
)

// Config names the item. Credentials come from the environment, as for the AWS CLI.
type Config struct {
	// Table is the name or ARN of a table whose only key is the string partition key "id".
	Table string `koanf:"table"`
	// Key is the item's id, "qscaled" by default. Copies that share it elect one holder.
	Key string `koanf:"key"`
	// Region defaults to the one in Table's ARN, then to the environment's.
	Region   string      `koanf:"region,lower"`
	Endpoint string      `koanf:"endpoint"`
	TLS      connect.TLS `koanf:"tls"`
}

var validTable = regexp.MustCompile(`^(arn:[\w-]+:dynamodb:[\w-]+:\d+:table/)?[\w.-]{3,255}$`)

// Validate reports every mistake, without I/O.
func (c Config) Validate() error {
	var problems setting.Problems
	problems.Require("table", c.Table, `a DynamoDB table with the string partition key "id"`)
	if table := c.table(); table != "" && !validTable.MatchString(table) {
		problems.Add("table", "%q is neither the name (3 to 255 letters, digits, - _ and .) nor the ARN of a DynamoDB table", table)
	}
	if len(c.Key) > maxKeyBytes {
		problems.Add("key", "must be at most %d bytes", maxKeyBytes)
	}
	if region := c.tableRegion(); region != "" && c.Region != "" && region != c.Region {
		problems.Add("region", "is %s, but the table's ARN is in %s: remove region", c.Region, region)
	}
	c.settings().Check(&problems)
	return problems.Err()
}

func (c Config) table() string { return strings.TrimSpace(c.Table) }

func (c Config) tableRegion() string {
	parsed, err := arn.Parse(c.table())
	if err != nil {
		return ""
	}
	return parsed.Region
}

func (c Config) settings() awsconn.Settings {
	return awsconn.Settings{Region: cmp.Or(c.Region, c.tableRegion()), Endpoint: awsconn.CleanEndpoint(c.Endpoint), TLS: c.TLS}
}

// Open returns the store without contacting AWS.
func Open(cfg Config) (lease.Store, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	client := awsconn.NewClient(cfg.settings(), func(cfg aws.Config) *dynamodb.Client { return dynamodb.NewFromConfig(cfg) })
	return &store{client: client, table: cfg.table(), key: cmp.Or(cfg.Key, defaultKey)}, nil
}

type store struct {
	client     *awsconn.Client[*dynamodb.Client]
	table, key string
}

type item = map[string]types.AttributeValue

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func (s *store) Load(ctx context.Context) (record, version string, err error) {
	reply, err := awsconn.Call(ctx, s.client, "dynamodb:GetItem", (*dynamodb.Client).GetItem, &dynamodb.GetItemInput{
		TableName: &s.table, Key: item{keyAttribute: text(s.key)}, ConsistentRead: new(true),
	})
	if err != nil {
		return "", "", s.explain(err)
	}
	if len(reply.Item) == 0 {
		return "", "", nil
	}
	storedRecord, hasRecord := reply.Item[recordAttribute].(*types.AttributeValueMemberS)
	storedVersion, hasVersion := reply.Item[versionAttribute].(*types.AttributeValueMemberS)
	if !hasRecord || !hasVersion || storedVersion.Value == "" {
		return "", "", fmt.Errorf("table %s: item %q is not a qscaled lease; choose another key, or delete the item", s.table, s.key)
	}
	return storedRecord.Value, storedVersion.Value, nil
}

func (s *store) Swap(ctx context.Context, version, record string) (string, error) {
	// Unlike a counter, a random version does not come round again after the item is deleted.
	newVersion := rand.Text()
	input := &dynamodb.PutItemInput{
		TableName:                &s.table,
		Item:                     item{keyAttribute: text(s.key), versionAttribute: text(newVersion), recordAttribute: text(record)},
		ConditionExpression:      new("attribute_not_exists(#key)"),
		ExpressionAttributeNames: map[string]string{"#key": keyAttribute},
	}
	if version != "" {
		input.ConditionExpression = new("#version = :version")
		input.ExpressionAttributeNames = map[string]string{"#version": versionAttribute}
		input.ExpressionAttributeValues = item{":version": text(version)}
	}
	if _, err := awsconn.Call(ctx, s.client, "dynamodb:PutItem", (*dynamodb.Client).PutItem, input); err != nil {
		return "", s.explain(err)
	}
	return newVersion, nil
}

func (s *store) explain(err error) error {
	switch awsconn.Code(err) {
	case "ConditionalCheckFailedException":
		return lease.ErrConflict
	case "ResourceNotFoundException":
		return fmt.Errorf("table %s: %w; check region, or create it: aws dynamodb create-table --table-name %s --billing-mode PAY_PER_REQUEST "+
			"--attribute-definitions AttributeName=id,AttributeType=S --key-schema AttributeName=id,KeyType=HASH",
			s.table, err, s.table[strings.LastIndex(s.table, "/")+1:])
	case "ValidationException":
		return fmt.Errorf("table %s: %w; its only key must be the string partition key %q", s.table, err, keyAttribute)
	}
	return fmt.Errorf("table %s: %w", s.table, err)
}

func (s *store) Close() error { return s.client.Close() }
