package lineage

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func namespace() string { return "" }

func look(pid int) (status, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return status{}, os.ErrNotExist
	} else if err != nil {
		return status{}, err
	}
	defer windows.CloseHandle(process) //nolint:errcheck // it was only read
	var info windows.PROCESS_BASIC_INFORMATION
	var created, exited, unused windows.Filetime
	err = errors.Join(windows.GetProcessTimes(process, &created, &exited, &unused, &unused),
		windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil))
	if err == nil && info.ExitStatus != windows.STATUS_PENDING { // another process still has a handle to it
		err = os.ErrNotExist
	}
	return status{parent: int(info.InheritedFromUniqueProcessId), started: uint64(created.Nanoseconds())}, err
}
