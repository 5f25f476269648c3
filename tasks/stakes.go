package tasks

import (
	"fmt"
	"strings"
)

// stakes gives a sentence for each kind of thing that no other node takes over from a Node. fate is that of its volumes.
func (s *survey) stakes(nodeName, fate string) (sentences []string) {
	if _, registered := s.state.Nodes[nodeName]; registered && s.state.Stakes == nil {
		return []string{"The local volumes of " + nodeName + ", and its pods without a controller, could not be listed."}
	}
	stakes := s.state.Stakes[nodeName]
	if len(stakes.Volumes) > 0 {
		sentences = append(sentences, fmt.Sprintf("These volumes are on %s itself, %s: %s.", nodeName, fate, strings.Join(stakes.Volumes, ", ")))
	}
	if len(stakes.Pods) > 0 {
		sentences = append(sentences, fmt.Sprintf("These pods of %s have no controller, and will not come back: %s.", nodeName, strings.Join(stakes.Pods, ", ")))
	}
	return sentences
}

const (
	volumesLost    = "and are lost to the cluster"
	volumesWaiting = "so their pods wait for it"
)
