package catalog

// PodBehaviour is the annotation that tells the stand-in kubelet what a Pod's containers would do.
// Without it they run and are ready, or, in a Job, succeed at once.
const PodBehaviour = "lab.drover/behaviour"

// PodLog is the annotation that holds what the stand-in kubelet gives as the log of a Pod's containers.
const PodLog = "lab.drover/log"

// The values of PodBehaviour.
const (
	Runs        = "run"          // keeps running, even in a Job
	Succeeds    = "succeed"      // exits 0
	Crashes     = "crash"        // exits 1, again and again where the Pod restarts it
	NeverReady  = "never-ready"  // runs, and fails its readiness probe
	IgnoresTerm = "ignores-term" // runs until the grace period of its deletion ends
)
