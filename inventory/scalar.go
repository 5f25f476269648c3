package inventory

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
)

// scalarText spells a scalar as Python's JSON does, but leaves a string unquoted.
func scalarText(scalar any) string {
	switch scalar := scalar.(type) {
	case nil:
		return "null"
	case string:
		return scalar
	case float64:
		return floatText(scalar)
	}
	return fmt.Sprint(scalar)
}

func floatText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "NaN"
	case math.IsInf(f, 1):
		return "Infinity"
	case math.IsInf(f, -1):
		return "-Infinity"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// maxDigits is Python's own limit for an integer. Parsing one takes quadratic time.
const maxDigits = 4300

// parseInteger reads an optional sign and digits in the given base; base 0 goes by the prefix.
func parseInteger(text string, base int) (any, bool) {
	if n, err := strconv.ParseInt(text, base, 64); err == nil {
		return n, true
	}
	if len(text) > maxDigits {
		return nil, false
	}
	return new(big.Int).SetString(text, base)
}
