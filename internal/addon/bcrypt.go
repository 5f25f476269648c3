package addon

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"

	"golang.org/x/crypto/blowfish" //nolint:staticcheck // bcrypt is defined on it
)

var bcryptEncoding = base64.NewEncoding("./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789").WithPadding(base64.NoPadding)

// Bcrypt hashes a password with a salt that follows from seed.
// Package bcrypt takes no salt, and a random one would change a file at each run.
func Bcrypt(password, seed string) string {
	const cost, rounds = 10, 64
	digest := sha256.Sum256([]byte(seed))
	key, salt := append([]byte(password), 0), digest[:16]
	cipher, _ := blowfish.NewSaltedCipher(key, salt) // it refuses only an empty key
	for range 1 << cost {
		blowfish.ExpandKey(key, cipher)
		blowfish.ExpandKey(salt, cipher)
	}
	text := []byte("OrpheanBeholderScryDoubt")
	for block := range slices.Chunk(text, blowfish.BlockSize) {
		for range rounds {
			cipher.Encrypt(block, block)
		}
	}
	return fmt.Sprintf("$2a$%d$%s%s", cost, bcryptEncoding.EncodeToString(salt), bcryptEncoding.EncodeToString(text[:len(text)-1]))
}
