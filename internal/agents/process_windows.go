package agents

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

// inspectProcess leaves out what it cannot read.
func inspectProcess(pid int) (p process) {
	const access = windows.PROCESS_QUERY_INFORMATION | windows.PROCESS_VM_READ | windows.PROCESS_DUP_HANDLE
	handle, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return p
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	// This is PROCESS_BASIC_INFORMATION. The library's types are used here only
	// for their offsets, since a Go pointer must not hold another process's address.
	var basic struct{ _, peb, _, _, _, parent uintptr }
	if windows.NtQueryInformationProcess(handle, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil) != nil {
		return p
	}
	p.parent = int(basic.parent)
	word := func(address uintptr) (value uintptr) {
		_ = windows.ReadProcessMemory(handle, address, (*byte)(unsafe.Pointer(&value)), unsafe.Sizeof(value), nil)
		return value
	}
	var layout windows.RTL_USER_PROCESS_PARAMETERS
	parameters := word(basic.peb + unsafe.Offsetof(windows.PEB{}.ProcessParameters))

	line := parameters + unsafe.Offsetof(layout.CommandLine)
	size := uintptr(uint16(word(line)))
	text := make([]uint16, size/2+1)
	_ = windows.ReadProcessMemory(handle, word(line+unsafe.Offsetof(layout.CommandLine.Buffer)), (*byte)(unsafe.Pointer(&text[0])), size, nil)
	p.args, _ = windows.DecomposeCommandLine(windows.UTF16ToString(text))

	for _, offset := range []uintptr{unsafe.Offsetof(layout.StandardInput), unsafe.Offsetof(layout.StandardOutput)} {
		p.redirected = p.redirected || isFileOrPipe(handle, windows.Handle(word(parameters+offset)))
	}
	return p
}

// isFileOrPipe examines a handle that belongs to another process.
func isFileOrPipe(owner, stream windows.Handle) bool {
	var own windows.Handle
	if windows.DuplicateHandle(owner, stream, windows.CurrentProcess(), &own, 0, false, windows.DUPLICATE_SAME_ACCESS) != nil {
		return false
	}
	defer func() { _ = windows.CloseHandle(own) }()
	kind, _ := windows.GetFileType(own)
	return kind == windows.FILE_TYPE_DISK || kind == windows.FILE_TYPE_PIPE
}
