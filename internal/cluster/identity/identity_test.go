package identity

import (
	"encoding/json"
	"testing"
)

func TestAnUnknownClusterIsNoneAndOutsideNone(t *testing.T) {
	a, b, none := OfCA([]byte("a")), OfCA([]byte("b")), OfCA(nil)
	for name, holds := range map[string]bool{
		"the same":      a.Is(OfToken("K10"+a.Hash()+"::server:x")) && !a.Outside(a) && a.HasID(a.Hash()[:8]),
		"another":       !a.Is(b) && a.Outside(b) && !a.HasID(b.ID()),
		"none":          !none.Is(none) && !none.Outside(a) && a.Outside(none) && none.ID() == Blank && !none.HasID(Blank),
		"a short token": !OfToken("password").Known(),
	} {
		if !holds {
			t.Error(name)
		}
	}
}

func TestItIsStoredAsTheHash(t *testing.T) {
	var stored struct{ CA Cluster }
	const text = `{"CA":"0123456789abcdef"}`
	if err := json.Unmarshal([]byte(text), &stored); err != nil || stored.CA.ID() != "01234567" {
		t.Fatalf("%v, %v", stored, err)
	}
	if again, err := json.Marshal(stored); string(again) != text {
		t.Errorf("%s, %v", again, err)
	}
}
