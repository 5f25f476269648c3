package contract

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"net/url"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
)

var hostName = regexp.MustCompile(`^(\*\.)?[A-Za-z0-9_]([-A-Za-z0-9_]*[A-Za-z0-9_])?(\.[A-Za-z0-9_]([-A-Za-z0-9_]*[A-Za-z0-9_])?)*$`)

// coerce gives data the Go type of its kind: bool, int, float64, []string, []any, map[string]any, or else string.
// Text that spells the kind is accepted, since -e and INI files give nothing else. Whatever is empty becomes nil.
func coerce(kind table.Type, data any) (any, error) {
	if isEmpty(data) {
		return nil, nil
	}
	switch kind {
	case table.Any:
		return data, nil
	case table.Words:
		return asWords(data)
	case table.List:
		return asCollection[[]any](data, "a list")
	case table.Map:
		return asCollection[map[string]any](data, "a map")
	}
	text, isScalar := scalarText(data)
	if !isScalar {
		return nil, fmt.Errorf("must be one value (%s), not a list or a map", kind)
	}
	if kind == table.Block {
		return text, nil
	}
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return nil, errors.New("must be one line of text")
	}
	return parseScalar(kind, text)
}

func parseScalar(kind table.Type, text string) (any, error) {
	switch kind {
	case table.Bool:
		if on, ok := parseBool(text); ok {
			return on, nil
		}
		return nil, errors.New("must be true or false")
	case table.Int:
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
		return nil, errors.New("must be a whole number")
	case table.Float:
		if n, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(n, 0) && !math.IsNaN(n) {
			return n, nil
		}
		return nil, errors.New("must be a number")
	case table.Duration:
		if d, err := time.ParseDuration(text); err != nil || d < 0 {
			return nil, errors.New("must be a duration with its unit, such as 90s or 1h30m")
		}
	case table.Quantity:
		if q, err := resource.ParseQuantity(text); err != nil || q.Sign() < 0 {
			return nil, errors.New("must be a quantity, such as 250m or 512Mi")
		}
	case table.Address:
		if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
			return address.Unmap().String(), nil
		}
		return nil, errors.New("must be an IP address")
	case table.CIDR:
		if prefix, err := netip.ParsePrefix(text); err == nil {
			return prefix.Masked().String(), nil
		}
		return nil, errors.New("must be a range such as 10.233.0.0/18")
	case table.Host:
		if !isHost(text) {
			return nil, errors.New("must be a host name or an IP address, without a scheme or a port")
		}
	case table.URL:
		if u, err := url.Parse(text); err != nil || u.Scheme == "" || u.Hostname() == "" {
			return nil, errors.New("must be a URL such as https://example.org")
		}
	case table.Path:
		if !path.IsAbs(text) {
			return nil, errors.New("must be an absolute path")
		}
		return path.Clean(text), nil
	}
	return text, nil
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || len(text) <= 253 && hostName.MatchString(text)
}

func parseBool(text string) (on, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

func isEmpty(data any) bool {
	switch data := data.(type) {
	case nil:
		return true
	case string:
		return data == "" || data == "[]" || data == "{}"
	case []any:
		return len(data) == 0
	case map[string]any:
		return len(data) == 0
	}
	return false
}

func scalarText(data any) (string, bool) {
	switch data := data.(type) {
	case nil:
		return "", true
	case string:
		return data, true
	case float64:
		return strconv.FormatFloat(data, 'f', -1, 64), true
	case []any, map[string]any:
		return "", false
	}
	return fmt.Sprint(data), true
}

// spelled returns the list or map that a text spells, or else the data as it is.
func spelled(data any) any {
	text, isText := data.(string)
	if text = strings.TrimSpace(text); !isText || text == "" || !strings.ContainsAny(text[:1], "[{") && !strings.Contains(text, "\n") {
		return data
	}
	var parsed any
	if yaml.Unmarshal([]byte(text), &parsed) == nil {
		switch parsed.(type) {
		case []any, map[string]any:
			return parsed
		}
	}
	return data
}

func asCollection[T any](data any, noun string) (any, error) {
	if data = spelled(data); isEmpty(data) {
		return nil, nil
	}
	if collection, ok := data.(T); ok {
		return collection, nil
	}
	return nil, errors.New("must be " + noun)
}

// asWords takes a list, or a text with commas.
func asWords(data any) (any, error) {
	data = spelled(data)
	items, isList := data.([]any)
	if text, isScalar := scalarText(data); isScalar {
		for word := range strings.SplitSeq(text, ",") {
			items = append(items, word)
		}
	} else if !isList {
		return nil, errors.New("must be a list, not a map")
	}
	var list []string
	for i, item := range items {
		word, isScalar := scalarText(item)
		if word = strings.TrimSpace(word); !isScalar || strings.ContainsFunc(word, unicode.IsControl) {
			return nil, fmt.Errorf("must be a list of one-line texts, and item %d is not", i+1)
		}
		if word != "" {
			list = append(list, word)
		}
	}
	if list == nil {
		return nil, nil
	}
	return list, nil
}

// sameValue compares as a person would: "true" is true, "8" is 8, and all that is empty is alike.
func sameValue(a, b any) bool { return reflect.DeepEqual(canonical(a), canonical(b)) }

func canonical(data any) any {
	if data = spelled(data); isEmpty(data) {
		return nil
	}
	switch data := data.(type) {
	case []any:
		return pick.Map(data, canonical)
	case map[string]any:
		fields := make(map[string]any, len(data))
		for key, item := range data {
			fields[key] = canonical(item)
		}
		return fields
	}
	text, _ := scalarText(data)
	text = strings.TrimSpace(text)
	if on, ok := parseBool(text); ok {
		return on
	}
	if text == "" {
		return nil
	}
	return strings.TrimSuffix(text, "/")
}

// flagText spells a value as a command line flag takes it.
func flagText(data any) string {
	switch data := data.(type) {
	case []string:
		return strings.Join(data, ",")
	case []any:
		return strings.Join(pick.Map(data, flagText), ",")
	}
	text, _ := scalarText(data)
	return text
}
