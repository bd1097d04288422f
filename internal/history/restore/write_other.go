//go:build !linux

package restore

import "os"

func writeWhole(folder *os.Root, name string, fill func(*os.File) error) error {
	return writeNamed(folder, name, fill)
}
