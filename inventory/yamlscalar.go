package inventory

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Ansible types plain scalars by YAML 1.1, where yaml.v3 follows 1.2.
var (
	yamlBooleans = map[string]bool{
		"yes": true, "Yes": true, "YES": true, "true": true, "True": true, "TRUE": true, "on": true, "On": true, "ON": true,
		"no": false, "No": false, "NO": false, "false": false, "False": false, "FALSE": false, "off": false, "Off": false, "OFF": false,
	}
	yamlInteger = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	yamlFloat   = regexp.MustCompile(`^([-+]?\d[\d_]*\.[\d_]*([eE][-+]\d+)?|\.\d[\d_]*([eE][-+]\d+)?|` +
		`[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
	yamlDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)
	yamlTime = regexp.MustCompile(`^(\d{4}-\d\d?-\d\d?)(?:[Tt]|[ \t]+)(\d\d?:\d\d:\d\d)(?:\.(\d*))?(?:[ \t]*(Z|([-+])(\d\d?)(?::(\d\d))?))?$`)
)

// implicitTag returns the type of a scalar without quotes or a tag.
func implicitTag(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return "!!null"
	}
	if _, ok := yamlBooleans[text]; ok {
		return "!!bool"
	}
	switch {
	case !strings.ContainsAny(text[:1], "0123456789+-.") || len(text) > maxDigits:
	case yamlInteger.MatchString(text):
		return "!!int"
	case yamlFloat.MatchString(text):
		return "!!float"
	case yamlDate.MatchString(text) || yamlTime.MatchString(text):
		return "!!timestamp"
	}
	return "!!str"
}

// typedScalar builds a value of one of YAML's own types. A date becomes ISO 8601 text.
func typedScalar(tag, text string) (value any, err error) {
	ok := true
	switch tag {
	case "!!null":
	case "!!str":
		value = text
	case "!!bool":
		value, ok = yamlBooleans[strings.ToLower(text)]
	case "!!int":
		value, ok = yamlIntegerValue(strings.ReplaceAll(text, "_", ""))
	case "!!float":
		value, ok = yamlFloatValue(strings.ToLower(strings.ReplaceAll(text, "_", "")))
	case "!!timestamp":
		value, ok = isoTime(text)
	default:
		return nil, unsupportedTag(tag)
	}
	if !ok {
		return nil, fmt.Errorf("the value is not a valid %s; quote it to keep it as text", tag[2:])
	}
	return value, nil
}

func unsupportedTag(tag string) error {
	if !strings.HasPrefix(tag, "!!") && nearest(tag, []string{"!vault", "!unsafe"}) == "" {
		// This may well be a password, so it is not shown.
		return errors.New("a value that starts with '!' is a YAML tag, and this one is unknown; quote it to keep it as text")
	}
	return fmt.Errorf("the YAML tag %s is not supported here", quote(tag))
}

func yamlIntegerValue(text string) (any, bool) {
	if !strings.Contains(text, ":") {
		return parseInteger(text, 0)
	}
	if len(text) > maxDigits {
		return nil, false
	}
	total := new(big.Int)
	for part := range strings.SplitSeq(strings.TrimLeft(text, "+-"), ":") {
		n, ok := new(big.Int).SetString(part, 10)
		if !ok {
			return nil, false
		}
		total.Add(total.Mul(total, big.NewInt(60)), n)
	}
	if text[0] == '-' {
		total.Neg(total)
	}
	return parseInteger(total.String(), 10)
}

func yamlFloatValue(text string) (float64, bool) {
	digits, sign := strings.TrimLeft(text, "+-"), 1.0
	if strings.HasPrefix(text, "-") {
		sign = -1
	}
	switch digits {
	case ".inf":
		return math.Inf(int(sign)), true
	case ".nan":
		return math.NaN(), true
	}
	total := 0.0
	for part := range strings.SplitSeq(digits, ":") {
		f, err := strconv.ParseFloat(part, 64)
		if errors.Is(err, strconv.ErrSyntax) {
			return 0, false
		}
		total = total*60 + f
	}
	return sign * total, true
}

func isoTime(text string) (string, bool) {
	m := yamlTime.FindStringSubmatch(text)
	if m == nil {
		_, err := time.Parse(time.DateOnly, text)
		return text, err == nil
	}
	moment, err := time.Parse("2006-1-2 15:04:05", m[1]+" "+m[2])
	iso := moment.Format("2006-01-02T15:04:05")
	if micro := (m[3] + "000000")[:6]; micro != "000000" {
		iso += "." + micro
	}
	switch m[4] {
	case "":
	case "Z":
		iso += "+00:00"
	default:
		iso += fmt.Sprintf("%s%02s:%02s", m[5], m[6], m[7])
	}
	return iso, err == nil
}
