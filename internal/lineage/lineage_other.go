//go:build !linux && !darwin && !windows

package lineage

import "errors"

func namespace() string { return "" }

func look(int) (status, error) { return status{}, errors.ErrUnsupported }
