package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"strings"

	"filippo.io/age"

	"github.com/drover-rke2/drover/internal/localfile"
)

// CheckReplaceable refuses a path that holds anything but an earlier file of that form and cluster.
func CheckReplaceable(ctx context.Context, path string, form Form, caHash string, keys Keys) error {
	return localfile.CheckReplaceable(path, string(form)+" of this cluster", func(r io.Reader) bool {
		source := bufio.NewReader(r)
		if isEncrypted(source) {
			header, _ := source.Peek(source.Size()) // a short file is read whole
			if stanza := ownStanza(form, caHash); bytes.Contains(header, []byte("\n-> "+stanza.Type+" "+strings.Join(stanza.Args, " ")+"\n")) {
				return true
			}
		}
		earlier, err := Open(ctx, path, keys)
		if err != nil {
			return false
		}
		defer earlier.Close()
		return earlier.Form == form && earlier.CAHash == caHash
	})
}

// ownStanza tells a later run, which has no private key, whose file this is. age passes over a stanza that it does not know.
func ownStanza(form Form, caHash string) *age.Stanza {
	return &age.Stanza{Type: "drover", Args: []string{string(form), "cluster-" + caHash}}
}

// withStanza adds a stanza to the header. A passphrase allows no other, and needs none: it opens the earlier file.
func withStanza(recipients []age.Recipient, stanza *age.Stanza) []age.Recipient {
	if _, byPassphrase := recipients[0].(*age.ScryptRecipient); byPassphrase {
		return recipients
	}
	return append([]age.Recipient{stanzaAdder{recipients[0], stanza}}, recipients[1:]...)
}

type stanzaAdder struct {
	age.Recipient
	stanza *age.Stanza
}

func (a stanzaAdder) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, is := a.Recipient.(age.RecipientWithLabels); is {
		stanzas, labels, err = labelled.WrapWithLabels(fileKey)
	} else {
		stanzas, err = a.Wrap(fileKey)
	}
	return append([]*age.Stanza{a.stanza}, stanzas...), labels, err
}
