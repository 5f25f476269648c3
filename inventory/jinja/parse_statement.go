package jinja

import "slices"

// block reads up to one of the given tags, and returns that tag's name with
// the rest of it unread. Without tags it reads to the end.
func (p *parser) block(enders ...string) (statement, string) {
	defer p.descend().ascend()
	var body []statement
	for {
		switch t := p.next(); t.kind {
		case tokenText:
			body = append(body, output(constant(t.text)))
		case tokenPrint:
			body = append(body, output(p.tuple(p.expression)))
			p.expectKind(tokenClose, "'}}'")
		case tokenTag:
			name := p.name()
			if slices.Contains(enders, name) {
				return sequence(body), name
			}
			body = append(body, p.tag(name))
			p.closeTag()
		default:
			if len(enders) > 0 {
				panic(syntaxErrorf("'%s' is missing", enders[0]))
			}
			return sequence(body), ""
		}
	}
}

func (p *parser) closeTag() { p.expectKind(tokenClose, "'%}'") }

// body ends the opening tag and reads what it encloses.
func (p *parser) body(enders ...string) (statement, string) {
	p.accept(":")
	p.closeTag()
	return p.block(enders...)
}

func (p *parser) tag(name string) statement {
	switch name {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "with":
		return p.withTag()
	case "macro":
		return p.macroTag()
	case "filter":
		var body statement
		value := p.filters(p.filter(captured(&body)))
		body, _ = p.body("endfilter")
		return output(value)
	case "elif", "else", "endif", "endfor", "endset", "endwith", "endmacro", "endfilter", "endraw":
		panic(syntaxErrorf("unexpected '%s'", name))
	}
	panic(failf("the tag '%.40s' is not supported", name))
}

func (p *parser) ifTag() statement {
	var branches []branch
	ender := "elif"
	for ender == "elif" {
		b := branch{condition: p.tuple(p.or)}
		b.body, ender = p.body("endif", "elif", "else")
		branches = append(branches, b)
	}
	if ender == "else" {
		body, _ := p.body("endif")
		branches = append(branches, branch{constant(true), body})
	}
	return firstBranch(branches)
}

func (p *parser) forTag() statement {
	f := forLoop{target: p.target()}
	p.expect("in")
	f.source = p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	if p.at("recursive") {
		panic(failf("a 'recursive' loop is not supported"))
	}
	var ender string
	if f.body, ender = p.body("endfor", "else"); ender == "else" {
		f.otherwise, _ = p.body("endfor")
	}
	return f.run
}

// target reads the left side of an assignment.
func (p *parser) target() target {
	defer p.descend().ascend()
	var parts []target
	for {
		if p.accept("(") {
			parts = append(parts, p.target())
			p.expect(")")
		} else {
			parts = append(parts, nameTarget(p.name()))
		}
		if !p.accept(",") {
			break
		}
		if p.at(")") {
			return unpackingTarget(parts)
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return unpackingTarget(parts)
}

func (p *parser) setTag() statement {
	var to target
	if p.peek(1).is(".") {
		owner := p.name()
		p.next()
		to = namespaceTarget(owner, p.name())
	} else {
		to = p.target()
	}
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		var body statement
		value = p.filters(captured(&body))
		body, _ = p.body("endset")
	}
	return func(s *state) { to(s, value(s)) }
}

func (p *parser) withTag() statement {
	var (
		targets []target
		values  []expression
	)
	for p.peek(0).kind != tokenClose {
		if targets != nil {
			p.expect(",")
		}
		targets = append(targets, p.target())
		p.expect("=")
		values = append(values, p.expression())
	}
	body, _ := p.body("endwith")
	all, assign := listLiteral(tupleList, values), unpackingTarget(targets)
	return func(s *state) {
		outer := all(s)
		s.inFrame(s.frame, func() {
			assign(s, outer)
			body(s)
		})
	}
}

func (p *parser) macroTag() statement {
	m := macro{name: p.name(), defaults: map[string]expression{}}
	p.expect("(")
	p.commaSeparated(")", func() {
		name := p.name()
		if m.parameters = append(m.parameters, name); len(m.parameters) > maxDepth {
			panic(failf("a macro has more than %d parameters", maxDepth))
		}
		if p.accept("=") {
			m.defaults[name] = p.expression()
		}
	})
	m.body, _ = p.body("endmacro")
	return m.define
}
