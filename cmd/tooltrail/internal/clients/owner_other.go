//go:build !unix

package clients

import "io/fs"

// copyOwner has nothing to do on Windows, where a new file inherits its folder's access list.
func copyOwner(string, fs.FileInfo) error { return nil }
