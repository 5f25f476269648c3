package plan

import (
	"slices"
)

// Kind is what a task does. With the host it makes the task's ID.
type Kind string

// The kinds of task.
const (
	KindSaveToken  Kind = "save-token"
	KindPrepare    Kind = "prepare"
	KindDownload   Kind = "download"
	KindInstall    Kind = "install"
	KindSweep      Kind = "sweep"
	KindSafeguard  Kind = "safeguard"
	KindDatastore  Kind = "datastore"
	KindSetAside   Kind = "set-aside"
	KindManifests  Kind = "manifests"
	KindCharts     Kind = "charts"
	KindProbe      Kind = "probe"
	KindCheck      Kind = "check"
	KindConfigure  Kind = "configure"
	KindEnable     Kind = "enable"
	KindBootstrap  Kind = "found"
	KindJoin       Kind = "join"
	KindStart      Kind = "start"
	KindRestart    Kind = "restart"
	KindAwait      Kind = "await"
	KindPoint      Kind = "point"
	KindLabel      Kind = "label"
	KindHealthy    Kind = "healthy"
	KindKubeconfig Kind = "kubeconfig"
	KindKubectl    Kind = "kubectl"

	KindSnapshot   Kind = "snapshot"
	KindKeepCharts Kind = "keep-charts"
	KindPull       Kind = "pull"
	KindPause      Kind = "pause"
	KindDrain      Kind = "drain"
	KindSettle     Kind = "settle"
	KindLinger     Kind = "linger"
	KindUncordon   Kind = "uncordon"
	KindVolumes    Kind = "volumes"
	KindLeave      Kind = "leave"
	KindClear      Kind = "clear"
	KindUninstall  Kind = "uninstall"
	KindDeleteNode Kind = "delete-node"

	KindFiles    Kind = "files"
	KindHook     Kind = "hook"
	KindFirewall Kind = "firewall"
	KindPatch    Kind = "patch"
	KindReboot   Kind = "reboot"
	KindDefrag   Kind = "defrag"

	KindAuthorities Kind = "issue"

	KindBegin  Kind = "begin"
	KindRotate Kind = "rotate"
	KindVerify Kind = "verify"
	KindFinish Kind = "finish"

	KindAddon      Kind = "addon"
	KindAddonFiles Kind = "addon-files"
	KindPrune      Kind = "prune"
	KindHandoff    Kind = "handoff"
	KindSync       Kind = "sync"

	KindUpload     Kind = "upload"
	KindHalt       Kind = "halt"
	KindDestroy    Kind = "destroy"
	KindReset      Kind = "reset"
	KindRenumber   Kind = "renumber"
	KindAdmit      Kind = "admit"
	KindMarkBefore Kind = "mark-before"
	KindMarkAfter  Kind = "mark-after"

	KindPruneSnapshots Kind = "prune-snapshots"
	KindUnlock         Kind = "unlock"
)

// OnlyWaits reports whether a task of this kind changes nothing.
func (k Kind) OnlyWaits() bool {
	return slices.Contains([]Kind{KindSync, KindCheck, KindAwait, KindHealthy, KindPause, KindSettle, KindLinger, KindVolumes, KindVerify}, k)
}

// Restarts reports whether a task of this kind interrupts a running node.
func (k Kind) Restarts() bool { return k == KindRestart || k == KindReboot }

// Disturbs reports whether a task of this kind restarts, stops or drains a running node.
func (k Kind) Disturbs() bool { return k.Restarts() || k == KindDrain || k == KindHalt }

// Guards reports whether a task of this kind only adds drover's own safeguards, which no inventory asks for.
func (k Kind) Guards() bool { return k == KindSafeguard || k == KindDatastore || k == KindSetAside }

// Notable reports whether a task of this kind belongs in a run's summary, and is no mere step towards another.
func (k Kind) Notable() bool {
	return !k.OnlyWaits() && !slices.Contains([]Kind{KindDownload, KindPull, KindPoint, KindBegin, KindFinish, KindDatastore}, k)
}

// stages reports whether a task of this kind only fetches what a later one needs.
func (k Kind) stages() bool { return k == KindDownload || k == KindPull }
