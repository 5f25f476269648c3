package jinja

import (
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

var versionTests = table{
	"version version_compare": {"version operator? strict? version_type?", func(c *call) any {
		operator, ok := versionOperators[c.text("operator", "eq")]
		switch {
		case !ok:
			panic(c.failf("does not know the operator %s", c.show(c.get("operator"))))
		case !truthy(c.in) || !c.flag("version"):
			panic(c.failf("cannot compare an empty version"))
		case c.get("strict") != nil && c.get("version_type") != nil:
			panic(c.failf("takes 'strict' or 'version_type', not both"))
		}
		scheme := "loose"
		if c.flag("strict") {
			scheme = "strict"
		} else if c.flag("version_type") {
			scheme = c.choice("version_type", "loose", "strict", "semver", "semantic")
		}
		left, right := c.versionKey(c.str(c.in), scheme), c.versionKey(c.str(c.get("version")), scheme)
		for i := range min(len(left), len(right)) {
			if typeName(left[i]) != typeName(right[i]) {
				panic(c.failf("cannot compare %s with %s: one has a number where the other has text", c.show(c.in), c.show(c.get("version"))))
			}
			if !c.equal(left[i], right[i]) {
				break
			}
		}
		return ordered(c.compare(c.newList(left), c.newList(right)), operator)
	}},
}

var versionOperators = map[string]string{
	"==": "==", "=": "==", "eq": "==", "!=": "!=", "<>": "!=", "ne": "!=",
	"<": "<", "lt": "<", "<=": "<=", "le": "<=", ">": ">", "gt": ">", ">=": ">=", "ge": ">=",
}

const (
	semverNumber     = `(0|[1-9]\d*)`
	semverIdentifier = `(?:0|[1-9]\d*|\d*[a-zA-Z-][0-9a-zA-Z-]*)`
)

var (
	looseVersionPart = regexp.MustCompile(`\d+|[a-z]+|[^\da-z.]+`)
	strictVersion    = regexp.MustCompile(`^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$`)
	semanticVersion  = regexp.MustCompile(`^` + semverNumber + `\.` + semverNumber + `\.` + semverNumber +
		`(?:-(` + semverIdentifier + `(?:\.` + semverIdentifier + `)*))?(?:\+[0-9a-zA-Z-]+(?:\.[0-9a-zA-Z-]+)*)?$`)
)

// versionKey returns a list that sorts as the version does.
func (c *call) versionKey(text, scheme string) (key []any) {
	c.spend(4 * len(text))
	if scheme == "loose" {
		return pick.Map(looseVersionPart.FindAllString(text, -1), versionPart)
	}
	syntax := semanticVersion
	if scheme == "strict" {
		syntax = strictVersion
	}
	m := syntax.FindStringSubmatch(text)
	if m == nil {
		panic(c.failf("cannot read %s as a %s version", c.show(text), scheme))
	}
	isRelease := m[4] == ""
	key = []any{versionPart(m[1]), versionPart(m[2]), versionPart("0" + m[3]), isRelease}
	for identifier := range strings.SplitSeq(strings.Join(m[4:], "."), ".") {
		part := versionPart(identifier)
		key = append(key, !isInteger(part), part) // numbers come before words
	}
	return key
}

func versionPart(text string) any {
	if isDigits(text) {
		n, _ := parseInteger(text, 10)
		return n
	}
	return text
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
