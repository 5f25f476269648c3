package jinja

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

func isInteger(v any) bool {
	switch v.(type) {
	case bool, int64, *big.Int:
		return true
	}
	return false
}

func isNumber(v any) bool {
	_, isFloat := v.(float64)
	return isFloat || isInteger(v)
}

// toBig returns an integer in a form that the caller must not change.
func toBig(v any) *big.Int {
	if n, ok := v.(*big.Int); ok {
		return n
	}
	return big.NewInt(hashKey(v).(int64))
}

func fromBig(n *big.Int) any {
	if n.IsInt64() {
		return n.Int64()
	}
	checkIntegerSize(n.BitLen())
	return n
}

func checkIntegerSize(bits int) {
	if bits > maxIntegerBits {
		panic(limitf("the template makes an integer of more than %d bits", maxIntegerBits))
	}
}

// smallInteger reads a count or an index. A huge one is capped, so that sums cannot overflow.
func smallInteger(v any) (int, bool) {
	const limit = 1 << 60
	switch n := v.(type) {
	case bool, int64:
		return int(min(max(hashKey(n).(int64), -limit), limit)), true
	case *big.Int:
		return n.Sign() * limit, true
	}
	return 0, false
}

func toFloat(v any) float64 {
	switch n := v.(type) {
	case float64:
		return n
	case *big.Int:
		f, _ := n.Float64()
		if math.IsInf(f, 0) {
			panic(failf("an integer is too large for a float"))
		}
		return f
	}
	return float64(hashKey(v).(int64))
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

func truncate(f float64) any {
	if !isFinite(f) {
		panic(failf("%s cannot become an integer", floatRepr(f)))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return fromBig(n)
}

func compareNumbers(a, b any) (order int, ordered bool) {
	x, xSmall := a.(int64)
	if y, ySmall := b.(int64); xSmall && ySmall {
		return cmp.Compare(x, y), true
	}
	if isNaN(a) || isNaN(b) {
		return 0, false
	}
	if isInteger(a) && isInteger(b) {
		return toBig(a).Cmp(toBig(b)), true
	}
	exact := func(v any) *big.Float {
		if f, ok := v.(float64); ok {
			return big.NewFloat(f)
		}
		return new(big.Float).SetInt(toBig(v))
	}
	return exact(a).Cmp(exact(b)), true
}

func (s *state) arithmetic(a any, operator string, b any) any {
	if (operator == "/" || operator == "//" || operator == "%") && !truthy(b) {
		panic(failf("division by zero"))
	}
	if !isInteger(a) || !isInteger(b) || operator == "**" && toBig(b).Sign() < 0 {
		return floatArithmetic(toFloat(a), operator, toFloat(b))
	}
	x, y, z := toBig(a), toBig(b), new(big.Int)
	switch operator {
	case "+":
		z.Add(x, y)
	case "-":
		z.Sub(x, y)
	case "*":
		z.Mul(x, y)
	case "/":
		s.spend(8 + x.BitLen() + y.BitLen())
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		return f
	case "**":
		exponent, _ := smallInteger(b)
		checkIntegerSize(times(x.BitLen()-1, exponent))
		z.Exp(x, y, nil)
	default:
		quotient, remainder := z.QuoRem(x, y, new(big.Int))
		if remainder.Sign() == -y.Sign() { // Python rounds down, Go towards zero.
			quotient.Sub(quotient, big.NewInt(1))
			remainder.Add(remainder, y)
		}
		if operator == "%" {
			z = remainder
		}
	}
	s.spend(1 + (x.BitLen()+z.BitLen())/64)
	return fromBig(z)
}

func floatArithmetic(x float64, operator string, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		return realResult(math.Pow(x, y))
	}
	remainder := math.Mod(x, y)
	quotient := (x - remainder) / y
	if remainder == 0 {
		remainder = math.Copysign(0, y)
	} else if remainder < 0 != (y < 0) {
		remainder, quotient = remainder+y, quotient-1
	}
	if operator == "%" {
		return remainder
	}
	return math.Round(quotient)
}

func realResult(f float64) float64 {
	if !isFinite(f) {
		panic(failf("the result of a calculation is not a finite real number"))
	}
	return f
}

var (
	integerSyntax = regexp.MustCompile(`^([-+]?)(0[box]_?)?([0-9a-z]+(?:_[0-9a-z]+)*)$`)
	floatSyntax   = regexp.MustCompile(`^(?i)[-+]?(?:inf|infinity|nan|(?:` + digitRun + `\.?|(?:` + digitRun + `)?\.` + digitRun +
		`)(?:e[-+]?` + digitRun + `)?)$`)
	prefixBases = map[byte]int{'b': 2, 'o': 8, 'x': 16}
)

// parseInteger is Python's int(text, base).
func parseInteger(text string, base int) (any, bool) {
	m := integerSyntax.FindStringSubmatch(strings.ToLower(strings.TrimFunc(text, isSpace)))
	if m == nil || base < 0 || base == 1 || base > 36 {
		return nil, false
	}
	sign, prefix, digits := m[1], m[2], m[3]
	switch {
	case prefix != "" && (base == 0 || base == prefixBases[prefix[1]]):
		base = prefixBases[prefix[1]]
	case base == 0:
		base = 10
	default:
		digits = prefix + digits
	}
	if len(digits) > maxIntegerBits && strings.Trim(digits, "0123456789abcdef_") != "" {
		return nil, false
	}
	checkIntegerSize(len(digits))
	n, ok := new(big.Int).SetString(sign+strings.ReplaceAll(digits, "_", ""), base)
	if !ok {
		return nil, false
	}
	return fromBig(n), true
}

// parseFloat is Python's float(text).
func parseFloat(text string) (float64, bool) {
	if text = strings.TrimFunc(text, isSpace); !floatSyntax.MatchString(text) {
		return 0, false
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}
