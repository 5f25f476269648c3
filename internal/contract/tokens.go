package contract

import (
	"regexp"
	"strings"

	"github.com/drover-rke2/drover/internal/rke2"
)

var (
	bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	fullToken      = regexp.MustCompile(`^K10[0-9a-f]{64}::(server|node):.`)
)

const clusterIDVariable = "rke2_cluster_id"

var clusterID = regexp.MustCompile(`^[0-9a-f]{8}$`)

func (t *translator) readClusterID() {
	r := t.shared
	t.cluster.ID = strings.ToLower(r.Text(clusterIDVariable))
	if v := r.get(clusterIDVariable); v.set && !v.bad && !clusterID.MatchString(t.cluster.ID) {
		r.refuse(clusterIDVariable, "must be the eight hex digits that 'drover id' prints").instead("Correct it, or remove it.").blocksAccess()
	}
}

func (t *translator) readTokens() {
	r := t.shared
	read := func(name string) string {
		token := r.Text(name)
		if bootstrapToken.MatchString(token) || strings.HasPrefix(token, "K10") && !fullToken.MatchString(token) {
			r.refuse(name, "RKE2 would take it for another kind of token").instead("Use plain hex digits, as 'openssl rand -hex 32' prints them.")
		}
		_, password := rke2.SplitToken(token)
		t.keepSecret(password)
		return token
	}
	t.cluster.Token, t.cluster.AgentToken = read("rke2_token"), read("rke2_agent_token")
	if t.cluster.Token != "" && t.cluster.Token == t.cluster.AgentToken {
		r.warn("rke2_agent_token", "equals rke2_token, so every agent holds the token that joins servers and decrypts snapshots")
	}
}
