package record

import "io/fs"

// Previous holds files as they were when they last worked, from before they change until the new ones have worked too.
type Previous struct {
	// Release is the one under which they worked.
	Release string `json:"release"`
	// Site says that files of the site's are on trial too. Their copies are in SitePreviousDir.
	Site bool `json:"site,omitempty"`
	// Files is keyed by path.
	Files map[string]PreviousFile `json:"files"`
}

// PreviousFile has no Mode if there was no such file, and no Noted if it was not drover's.
type PreviousFile struct {
	Content []byte      `json:"content,omitempty"`
	Mode    fs.FileMode `json:"mode,omitempty"`
	Noted   *File       `json:"noted,omitempty"`
}
