package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// The parser turns each construct into a closure over its parts.
type (
	expression func(*state) any
	statement  func(*state)
)

type parser struct {
	tokens []token
	depth  int
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEnd {
		p.tokens = p.tokens[1:]
	}
	return t
}

// is reports whether t is one of the given keywords or operators.
func (t token) is(words ...string) bool {
	return (t.kind == tokenName || t.kind == tokenOperator) && slices.Contains(words, t.text)
}

func (p *parser) at(words ...string) bool { return p.tokens[0].is(words...) }

func (p *parser) accept(word string) bool {
	found := p.at(word)
	if found {
		p.next()
	}
	return found
}

func (p *parser) unexpected(wanted string) failure {
	switch t := p.peek(0); t.kind {
	case tokenEnd:
		return syntaxErrorf("expected %s, found the end", wanted)
	case tokenString:
		return syntaxErrorf("expected %s, found a string", wanted)
	default:
		return syntaxErrorf("expected %s, found '%.40s'", wanted, t.text)
	}
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		panic(p.unexpected("'" + word + "'"))
	}
}

func (p *parser) expectKind(kind tokenKind, wanted string) string {
	if p.peek(0).kind != kind {
		panic(p.unexpected(wanted))
	}
	return p.next().text
}

func (p *parser) name() string { return p.expectKind(tokenName, "a name") }

// descend guards a recursion: defer p.descend().ascend().
func (p *parser) descend() *parser {
	if p.depth++; p.depth > maxDepth {
		panic(limitf("the template is nested more than %d deep", maxDepth))
	}
	return p
}

func (p *parser) ascend() { p.depth-- }

// commaSeparated calls item for each element up to closer, which it consumes.
func (p *parser) commaSeparated(closer string, item func()) {
	for !p.accept(closer) {
		item()
		if !p.accept(",") {
			p.expect(closer)
			return
		}
	}
}

// tuple reads one item, or several separated by commas.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.at(",") {
		return items[0]
	}
	for p.accept(",") && !p.at(")") && p.peek(0).kind != tokenClose {
		items = append(items, item())
	}
	return listLiteral(tupleList, items)
}

func (p *parser) expression() expression {
	value := p.or()
	for p.accept("if") {
		condition, otherwise := p.or(), constant(blank{})
		if p.accept("else") {
			otherwise = p.nested(p.expression)
		}
		value = conditional(condition, value, otherwise)
	}
	return value
}

func (p *parser) nested(parse func() expression) expression {
	defer p.descend().ascend()
	return parse()
}

func (p *parser) or() expression {
	left := p.and()
	for p.accept("or") {
		left = shortCircuit(true, left, p.and())
	}
	return left
}

func (p *parser) and() expression {
	left := p.not()
	for p.accept("and") {
		left = shortCircuit(false, left, p.not())
	}
	return left
}

func (p *parser) not() expression {
	if p.accept("not") {
		return negation(p.nested(p.not))
	}
	return p.comparison()
}

func (p *parser) comparison() expression {
	operands := []expression{p.binary(0)}
	var operators []string
	for {
		switch {
		case p.at("==", "!=", "<", "<=", ">", ">=", "in"):
			operators = append(operators, p.next().text)
		case p.at("not") && p.peek(1).is("in"):
			operators = append(operators, p.next().text+" "+p.next().text)
		case operators == nil:
			return operands[0]
		default:
			return comparisonChain(operators, operands)
		}
		operands = append(operands, p.binary(0))
	}
}

// binaryLevels runs from the loosest to the tightest. In Jinja all bind to the left, even **.
var binaryLevels = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) binary(level int) expression {
	if level == len(binaryLevels) {
		return p.filters(p.unary())
	}
	left := p.binary(level + 1)
	for p.at(binaryLevels[level]...) {
		left = binaryOperation(p.next().text, left, p.binary(level+1))
	}
	return left
}

func (p *parser) unary() expression {
	defer p.descend().ascend()
	if p.at("-", "+") {
		return signed(p.next().text, p.unary())
	}
	return p.postfix(p.primary())
}

var keywordValues = map[string]any{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	switch t := p.peek(0); {
	case t.kind == tokenName:
		if value, ok := keywordValues[p.next().text]; ok {
			return constant(value)
		}
		return variable(t.text)
	case t.kind == tokenString:
		var text strings.Builder
		for p.peek(0).kind == tokenString {
			text.WriteString(p.next().text)
		}
		return constant(text.String())
	case t.kind == tokenNumber:
		return constant(numberLiteral(p.next().text))
	case p.accept("("):
		if p.accept(")") {
			return listLiteral(tupleList, nil)
		}
		inner := p.tuple(p.expression)
		p.expect(")")
		return inner
	case p.accept("["):
		var items []expression
		p.commaSeparated("]", func() { items = append(items, p.expression()) })
		return listLiteral(plainList, items)
	case p.accept("{"):
		var keys, values []expression
		p.commaSeparated("}", func() {
			keys = append(keys, p.expression())
			p.expect(":")
			values = append(values, p.expression())
		})
		return dictLiteral(keys, values)
	}
	panic(p.unexpected("an expression"))
}

func numberLiteral(text string) any {
	if n, ok := parseInteger(text, 0); ok {
		return n
	}
	f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // out of range is infinite, as in Python
	return f
}

func (p *parser) postfix(value expression) expression {
	for {
		switch {
		case p.accept("."):
			if p.peek(0).kind == tokenNumber {
				value = subscript(value, constant(numberLiteral(p.next().text)))
			} else {
				value = attribute(value, p.name())
			}
		case p.accept("["):
			value = p.subscript(value)
		case p.at("("):
			value = invocation(value, p.arguments())
		default:
			return value
		}
	}
}

func (p *parser) subscript(value expression) expression {
	bounds := [3]expression{constant(nil), constant(nil), constant(nil)}
	if !p.at(":") {
		bounds[0] = p.expression()
		if p.accept("]") {
			return subscript(value, bounds[0])
		}
	}
	for i := 1; i < len(bounds) && p.accept(":"); i++ {
		if !p.at(":", "]") {
			bounds[i] = p.expression()
		}
	}
	p.expect("]")
	return sliceOf(value, bounds)
}

// arguments reads a list in parentheses, if one follows.
func (p *parser) arguments() (args []argument) {
	if !p.accept("(") {
		return nil
	}
	defer p.descend().ascend()
	p.commaSeparated(")", func() {
		var name string
		switch {
		case p.at("*", "**"):
			name = p.next().text
		case p.peek(0).kind == tokenName && p.peek(1).is("="):
			name = p.next().text
			p.next()
		case len(args) > 0 && args[len(args)-1].name != "":
			panic(syntaxErrorf("a positional argument follows a named one"))
		}
		args = append(args, argument{name, p.expression()})
	})
	return args
}

func (p *parser) dottedName() string {
	parts := []string{p.name()}
	for p.accept(".") {
		parts = append(parts, p.name())
	}
	return strings.Join(parts, ".")
}

func (p *parser) filters(value expression) expression {
	for {
		switch {
		case p.accept("|"):
			value = p.filter(value)
		case p.accept("is"):
			value = p.test(value)
		case p.at("("):
			value = invocation(value, p.arguments())
		default:
			return value
		}
	}
}

func (p *parser) filter(value expression) expression {
	return application(findFilter(p.dottedName()), value, p.arguments())
}

func (p *parser) test(value expression) expression {
	negated := p.accept("not")
	test := findTest(p.dottedName())
	var args []argument
	switch t := p.peek(0); {
	case t.is("("):
		args = p.arguments()
	case t.is("else", "or", "and"):
	case t.kind == tokenName || t.kind == tokenString || t.kind == tokenNumber || t.is("[", "{"):
		args = []argument{{value: p.nested(func() expression { return p.postfix(p.primary()) })}}
	}
	if negated {
		return negation(application(test, value, args))
	}
	return application(test, value, args)
}
