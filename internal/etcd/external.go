package etcd

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// ReadExternal returns a key's value in the external etcd that a server's config names, or nothing if it lacks the key.
func ReadExternal(ctx context.Context, host Host, config rke2.Config, key string) ([]byte, error) {
	options := []string{remote.CurlOption("data", fmt.Sprintf(`{"key":"%s"}`, base64.StdEncoding.EncodeToString([]byte(key))))}
	for option, setting := range map[string]string{"cacert": "datastore-cafile", "cert": "datastore-certfile", "key": "datastore-keyfile"} {
		if file := config.Text(setting); file != "" {
			options = append(options, remote.CurlOption(option, file))
		}
	}
	var failures []error
	for _, endpoint := range config.Words("datastore-endpoint") {
		request := append(slices.Clip(options), remote.CurlOption("url", strings.TrimSuffix(endpoint, "/")+"/v3/kv/range"))
		output, err := host.Run(ctx, "printf '%s\\n' "+shell.Quote(strings.Join(request, "\n"))+" | curl -q -fgsS -m 10 -K -")
		var answer struct{ Kvs []struct{ Value []byte } }
		if err == nil {
			err = json.Unmarshal(output, &answer)
		}
		switch {
		case err != nil:
			failures = append(failures, err)
		case len(answer.Kvs) == 0:
			return nil, nil
		default:
			return answer.Kvs[0].Value, nil
		}
	}
	return nil, errors.Join(failures...)
}
