package inventory

import "testing"

// The answers are those of Python's ast.literal_eval, or the text itself where that fails.
func TestINIValue(t *testing.T) {
	for text, want := range map[string]string{
		`1_0.5e-1`:      `1.05`,
		`09.5`:          `9.5`,
		`- 0x_f`:        `-15`,
		`1__0`:          `"1__0"`,
		`Truest`:        `"Truest"`,
		`()`:            `[]`,
		`(1)`:           `1`,
		`1,`:            `[1]`,
		`{1, 1}`:        `[1]`,
		`{1: 2, 1: 3,}`: `{"1": 3}`,
		`{[1]: 2}`:      `"{[1]: 2}"`,
		`r'\n' '\x41'`:  `"\\nA"`,
		`'\d\101'`:      `"\\dA"`,
		`'\x4'`:         `"'\\x4'"`,
		`'''a'b'''`:     `"a'b"`,
		`'a'b'c'`:       `"'a'b'c'"`,
	} {
		value, _, err := iniValue(text, Origin{})
		if got := string(jsonFormat{}.append(nil, value, 0)); err != nil || got != want {
			t.Errorf("%s = %s, %v; want %s", text, got, err, want)
		}
	}
}
