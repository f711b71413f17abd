package testenv

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// RabbitMQAdmin reaches a broker, shared or private, as its administrator.
type RabbitMQAdmin struct {
	// URL is the AMQP URL of the default vhost.
	URL string
	// ManagementURL is the root of the management plugin, with credentials.
	ManagementURL string
}

// Permissions are the patterns of the names that a user may declare, publish to and consume from.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// CreateVhost creates an empty vhost and returns its AMQP URL.
func (a RabbitMQAdmin) CreateVhost(ctx context.Context, name string) (string, error) {
	// The broker gives the creator full permissions.
	return withPath(a.URL, name), a.API(ctx, http.MethodPut, "vhosts/"+url.PathEscape(name), struct{}{}, nil)
}

// DeleteVhost deletes a vhost with all that is in it.
func (a RabbitMQAdmin) DeleteVhost(ctx context.Context, name string) error {
	return a.API(ctx, http.MethodDelete, "vhosts/"+url.PathEscape(name), nil, nil)
}

// API calls the management API at /api/path. It sends in and decodes into out, as JSON, unless they are nil.
func (a RabbitMQAdmin) API(ctx context.Context, method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.ManagementURL+"/api/"+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // An idle connection would look like a leaked goroutine.
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s /api/%s: %s: %s", method, path, response.Status, reason)
	}
	if out == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(out)
}
