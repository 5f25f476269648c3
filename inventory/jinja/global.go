package jinja

var globalFunctions = table{
	"range":     {"start stop? step?", makeRange},
	"dict":      {"* **", func(c *call) any { return c.dictOfArguments() }},
	"namespace": {"* **", func(c *call) any { return &namespace{c.dictOfArguments()} }},
	"undef": {"hint?", func(c *call) any {
		if !c.flag("hint") || c.secret {
			return undefinedf("a mandatory variable has not been overridden")
		}
		return undefinedf("%s", c.text("hint", ""))
	}},
	"lookup query q":           {"name * **", lookup},
	"now lipsum cycler joiner": {"* **", func(c *call) any { panic(c.failf("is not supported")) }},
}

func makeRange(c *call) any {
	start, stop, step := 0, c.integer("start", 0), c.integer("step", 1)
	if c.has("stop") {
		start, stop = stop, c.integer("stop", 0)
	}
	count := c.rangeLength(start, stop, step)
	checkItemCount(count)
	l := c.newList(make([]any, count))
	c.spend(len(l.items) / 2)
	for i := range l.items {
		l.items[i] = int64(start + i*step)
	}
	l.kind = rangeList
	return l
}

func (c *call) rangeLength(start, stop, step int) int {
	if step == 0 {
		panic(c.failf("needs a step other than zero"))
	}
	if max(start, -start, stop, -stop) >= 1<<60 {
		panic(c.failf("does not support bounds of 60 bits or more"))
	}
	return max((stop-start+step-max(min(step, 1), -1))/step, 0)
}
