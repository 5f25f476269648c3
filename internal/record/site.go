package record

import (
	"crypto/sha256"
	"fmt"
)

// What a host keeps of the site's own work. The folder's name holds the version of the format.
const (
	SiteDir = Dir + "/site.1"
	// SiteFilesDir has a folder for each file of the site's, named by SiteFileID. It holds the file's path, the original if there
	// was one, and a note: the file's stamp and SHA-256 as drover left it, and its flags.
	SiteFilesDir = SiteDir + "/files"
	// SitePreviousDir has copies of those folders, each with its file, while new files are on trial.
	SitePreviousDir = SiteDir + "/previous"
	// AfterReadyPath names the operation whose after_ready hooks have yet to run.
	AfterReadyPath = SiteDir + "/after-ready"
	// FirewallPath lists the rules that were last applied.
	FirewallPath = SiteDir + "/firewall"
)

func SiteFileID(dest string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(dest))) }

// PreparedPath holds the digest of a prepare hook that has run.
func PreparedPath(hook string) string { return SiteDir + "/prepared/" + hook }
