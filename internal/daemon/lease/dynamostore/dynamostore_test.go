package dynamostore

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/qscaled/qscaled/internal/daemon/lease"
	"github.com/qscaled/qscaled/internal/testkit"
	"github.com/qscaled/qscaled/internal/testkit/faultproxy"
	"github.com/qscaled/qscaled/internal/testkit/leasetest"
	"github.com/qscaled/qscaled/internal/testkit/testserver"
)

func TestMain(m *testing.M) { os.Exit(testserver.Isolated(m)) }

func mustFail(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || errors.Is(err, lease.ErrConflict) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want an error with %q", err, phrase)
	}
}

func TestAgainstMoto(t *testing.T) {
	moto := testserver.StartMoto(t)
	moto.CreateLeaseTable(t, "leases")
	withKey := func(t *testing.T, key string) lease.Store {
		return testkit.Open(t, Open, Config{Table: "leases", Key: key, Endpoint: moto.URL})
	}

	leasetest.Run(t, leasetest.Subject{Open: withKey, Delete: func(t *testing.T, key string) {
		moto.Call(t, "dynamodb:DeleteItem", `{"TableName":"leases","Key":{"id":{"S":"`+key+`"}}}`, nil)
	}})
	t.Run("the default key is qscaled", func(t *testing.T) {
		version := leasetest.Swap(t, withKey(t, ""), "", "mine")
		leasetest.ExpectRecord(t, withKey(t, "qscaled"), "mine", version)
	})
	t.Run("somebody else's item is left alone", func(t *testing.T) {
		moto.Call(t, "dynamodb:PutItem", `{"TableName":"leases","Item":{"id":{"S":"customer"},"name":{"S":"x"}}}`, nil)
		store := withKey(t, "customer")
		_, _, err := store.Load(t.Context())
		mustFail(t, err, "not a qscaled lease")
		leasetest.ExpectConflict(t, store, "")
	})
	t.Run("a missing or misshapen table is explained", func(t *testing.T) {
		_, _, err := testkit.Open(t, Open, Config{Table: "typo", Endpoint: moto.URL}).Load(t.Context())
		mustFail(t, err, "aws dynamodb create-table --table-name typo")
		moto.Call(t, "dynamodb:CreateTable", `{"TableName":"locks","BillingMode":"PAY_PER_REQUEST",
			"AttributeDefinitions":[{"AttributeName":"LockID","AttributeType":"S"}],"KeySchema":[{"AttributeName":"LockID","KeyType":"HASH"}]}`, nil)
		_, _, err = testkit.Open(t, Open, Config{Table: "locks", Endpoint: moto.URL}).Load(t.Context())
		mustFail(t, err, `partition key "id"`)
	})
	t.Run("a fault is neither a free lease nor a conflict", func(t *testing.T) {
		proxy := faultproxy.Start(t, moto.Addr)
		store := testkit.Open(t, Open, Config{Table: "leases", Key: "faults", Endpoint: "http://" + proxy.Addr})
		version := leasetest.Swap(t, store, "", "mine")
		for _, fault := range faultproxy.Failures() {
			proxy.Set(fault)
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			var both sync.WaitGroup
			both.Go(func() {
				_, _, err := store.Load(ctx)
				mustFail(t, err, "dynamodb:GetItem")
			})
			_, err := store.Swap(ctx, version, "lost")
			mustFail(t, err, "dynamodb:PutItem")
			both.Wait()
			cancel()
		}
		proxy.Set(faultproxy.Refused)
		proxy.Set(faultproxy.None)
		testserver.Eventually(t, func() error {
			_, _, err := store.Load(t.Context())
			return err
		})
		leasetest.ExpectRecord(t, store, "mine", version)
	})
}

// moto is always consistent, so only the request shows this.
func TestReadsAreConsistent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ ConsistentRead bool }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil || !request.ConsistentRead {
			t.Errorf("got %+v and %v, want a consistent read", request, err)
		}
		_, _ = io.WriteString(w, `{"Item":{"record":{"S":"r"},"version":{"S":"v"}}}`)
	}))
	defer server.Close()
	leasetest.ExpectRecord(t, testkit.Open(t, Open, Config{Table: "leases", Endpoint: server.URL}), "r", "v")
}

func TestMistakesAreNamed(t *testing.T) {
	const tableARN = "arn:aws:dynamodb:eu-west-1:123456789012:table/leases"
	for want, cfg := range map[string]Config{
		"table: is required":                    {},
		`table: "my leases" is neither`:         {Table: "my leases"},
		"key: must be at most":                  {Table: "leases", Key: strings.Repeat("k", 2049)},
		"region: is us-east-1, but the table's": {Table: tableARN, Region: "us-east-1"},
		"endpoint: must start with":             {Table: "leases", Endpoint: "localhost"},
	} {
		mustFail(t, cfg.Validate(), want)
	}
	if cfg := (Config{Table: tableARN}); cfg.Validate() != nil || cfg.settings().Region != "eu-west-1" {
		t.Errorf("got %v and %+v, want the ARN's region", cfg.Validate(), cfg.settings())
	}
}
