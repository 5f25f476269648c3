package record

import "encoding/json"

// ImagesPath holds the note of the image archives that drover has placed, which spares each run from hashing them.
const ImagesPath = Dir + "/images.json"

// Images is the content of the file at ImagesPath.
type Images struct {
	Version  int      `json:"version"`
	Release  string   `json:"release"`
	Archives []string `json:"archives"`
}

// ParseImages reads the note. One that cannot be read counts as none, and the archives are then hashed again.
func ParseImages(content []byte) Images {
	var images Images
	if json.Unmarshal(content, &images) != nil || images.Version != formatVersion {
		return Images{}
	}
	return images
}

// Marshal renders the note in the current format.
func (i Images) Marshal() []byte {
	i.Version = formatVersion
	content, _ := json.Marshal(i) // the type holds nothing that JSON cannot
	return append(content, '\n')
}
