package journal

import "os"

// Windows cannot truncate a file that is open to append.
const appendFlags = 0

// syncFolder has nothing to do: Windows syncs no folder.
func syncFolder(*os.File) error { return nil }
