package jinja

import (
	"crypto/sha512"
	"math/big"
	"math/bits"
	"slices"
)

// Inventories use seeded random numbers to spread schedules over hosts.
var randomFilters = table{
	"random": {"start? step? seed?", func(c *call) any {
		r := c.seeded()
		if !isInteger(c.in) {
			items := c.inItems()
			if len(items) == 0 || c.flag("start") || c.flag("step") {
				panic(c.failf("needs items to choose from, and takes 'start' and 'step' only with a number"))
			}
			return items[r.below(len(items))]
		}
		start, step := c.integer("start", 0), c.integer("step", 1)
		count := c.rangeLength(start, c.asInteger(c.in), step)
		if count == 0 {
			panic(c.failf("is given an empty range"))
		}
		return int64(start + step*r.below(count))
	}},
	"shuffle": {"seed?", func(c *call) any {
		if !c.flag("seed") {
			panic(c.unseeded())
		}
		r, items := c.seeded(), slices.Clone(c.inItems())
		for i := len(items) - 1; i > 0; i-- {
			j := r.below(i + 1)
			items[i], items[j] = items[j], items[i]
		}
		return c.newList(items)
	}},
}

func (c *call) unseeded() failure {
	return c.failf("is supported only with a seed, since a value that changes on every run never converges")
}

// seeded returns the generator that Python's Random(seed) is.
func (c *call) seeded() *twister {
	seed := c.get("seed")
	number := new(big.Int)
	switch text, isText := seed.(string); {
	case isText:
		sum := sha512.Sum512([]byte(text))
		number.SetBytes(append([]byte(text), sum[:]...))
	case isInteger(seed):
		number.Abs(toBig(seed))
	case seed == nil:
		panic(c.unseeded())
	default:
		panic(c.wrongType("a string or an integer as its seed", seed))
	}
	c.spend(twisterWords/4 + number.BitLen()/8)
	key := make([]uint32, max((number.BitLen()+31)/32, 1))
	for i := range number.BitLen() {
		key[i/32] |= uint32(number.Bit(i)) << (i % 32)
	}
	return newTwister(key)
}

const twisterWords = 624

// twister is the Mersenne Twister MT19937.
type twister struct {
	words [twisterWords]uint32
	at    int
}

func newTwister(key []uint32) *twister {
	t := new(twister)
	w := &t.words
	spread := func(i int, factor uint32) uint32 { return (w[i-1] ^ w[i-1]>>30) * factor }
	w[0] = 19650218
	for i := 1; i < twisterWords; i++ {
		w[i] = spread(i, 1812433253) + uint32(i)
	}
	i := 1
	stir := func(factor, add uint32) {
		w[i] = (w[i] ^ spread(i, factor)) + add
		if i++; i == twisterWords {
			w[0], i = w[twisterWords-1], 1
		}
	}
	for n := range max(twisterWords, len(key)) {
		stir(1664525, key[n%len(key)]+uint32(n%len(key)))
	}
	for range twisterWords - 1 {
		stir(1566083941, -uint32(i))
	}
	w[0] = 1 << 31
	return t
}

func (t *twister) next() uint32 {
	const high, partner = 1 << 31, 397
	w, i := &t.words, t.at
	t.at = (i + 1) % twisterWords
	y := w[i]&high | w[t.at]&^high
	w[i] = w[(i+partner)%twisterWords] ^ y>>1 ^ (y&1)*0x9908b0df
	y = w[i]
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// below draws as many bits as limit has, until they give a smaller number.
func (t *twister) below(limit int) int {
	for {
		n, width := 0, bits.Len(uint(limit))
		for done := 0; done < width; done += 32 {
			n |= int(t.next()>>max(32-(width-done), 0)) << done
		}
		if n < limit {
			return n
		}
	}
}
