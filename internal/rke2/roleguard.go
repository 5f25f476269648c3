package rke2

// RoleGuardPath is the drop-in that keeps a unit from starting.
func RoleGuardPath(unit string) string {
	return "/etc/systemd/system/" + unit + ".service.d/drover-role.conf"
}

// OtherUnit is the unit that a node of this role must never run.
func (r Role) OtherUnit() string {
	if r.Server() {
		return AgentUnit
	}
	return ServerUnit
}

// RoleGuard keeps the other role's unit from being started or enabled. A condition alone would not do: in older releases
// the unit conflicts with the node's own, which systemd stops before it looks at conditions. Nor would a mask, whose place
// an install under /opt needs for the unit itself.
func (r Role) RoleGuard() File {
	path := RoleGuardPath(r.OtherUnit())
	text := "# This node runs " + r.Unit() + ".\n[Unit]\nRefuseManualStart=yes\nConditionPathExists=!" + path + "\n[Install]\nWantedBy=\n"
	return File{Path: path, Mode: 0o644, Live: true, Content: []byte(Header + text)}
}
