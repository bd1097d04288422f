//go:build !linux && !darwin && !windows

package lineage

import "errors"

func scope() string { return "" }

func look(int) (status, error) { return status{}, errors.ErrUnsupported }
