package restore

import "os"

func ownerOf(*os.Root, string) (user, group int, ok bool) { return 0, 0, false }
