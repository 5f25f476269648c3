package secret

import (
	"bytes"
	"encoding/json"
)

// MaskJSON hides the parts of a variable's value that their names give away as credentials, and passwords in URLs.
// With whole set, it hides every part. A value with nothing to hide is returned as it is.
func MaskJSON(name string, value []byte, whole bool) []byte {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return value
	}
	changed := false
	var mask func(key string, value any) any
	mask = func(key string, value any) any {
		masked := value
		switch value := value.(type) {
		case map[string]any:
			for field, item := range value {
				value[field] = mask(field, item)
			}
			return value
		case []any:
			for i, item := range value {
				value[i] = mask(key, item)
			}
			return value
		case nil, bool:
			return value
		case string:
			masked = new(Masker).Mask(value)
		}
		if text, isText := value.(string); (whole || secretKey.MatchString(key)) && (!isText || (text != "" && !isSwitch(text))) {
			masked = Hidden
		}
		changed = changed || masked != value
		return masked
	}
	if decoded = mask(name, decoded); !changed {
		return value
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(decoded); err != nil {
		panic(err) // it was JSON a moment ago
	}
	return bytes.TrimSpace(out.Bytes())
}
