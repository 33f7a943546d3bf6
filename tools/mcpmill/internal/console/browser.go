package console

import (
	"os"
	"os/exec"
	"runtime"
)

// Browse tries to open an http or https URL in the user's browser, which BROWSER
// may name. The caller shows the URL too, since there may be no browser.
func Browse(link string) {
	var cmd *exec.Cmd
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		cmd = exec.Command(chosen, link)
	case runtime.GOOS == "darwin":
		cmd = exec.Command("open", link)
	case runtime.GOOS == "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", link)
	default:
		cmd = exec.Command("xdg-open", link)
	}
	if cmd.Start() == nil {
		go func() { _ = cmd.Wait() }()
	}
}
