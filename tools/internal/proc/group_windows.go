package proc

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// group is a job object. Windows kills its processes when its last handle closes.
type group struct {
	mu  sync.Mutex
	job windows.Handle
}

func (t *Tree) start() (err error) {
	if t.cmd.SysProcAttr == nil {
		t.cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// It starts suspended so that it can have no child outside the job.
	t.cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	// Given a path with no extension, Start would add .cmd only after the check below.
	if program, err := exec.LookPath(t.cmd.Path); err == nil && (t.cmd.Dir == "" || filepath.IsAbs(t.cmd.Path)) {
		t.cmd.Path = program
	}
	if needsCmd(t.cmd.Path) {
		t.cmd.SysProcAttr.CmdLine, err = batchCommandLine(t.cmd.Path, t.cmd.Args[1:])
		if err != nil {
			return err
		}
		system, err := windows.GetSystemDirectory()
		if err != nil {
			return err
		}
		t.cmd.Path = filepath.Join(system, "cmd.exe")
	}
	t.job, err = newJob()
	if err != nil {
		return err
	}
	err = t.cmd.Start()
	if err == nil {
		err = t.enterJob()
		if err != nil {
			err = errors.Join(err, t.cmd.Process.Kill(), t.cmd.Process.Release())
		}
	}
	if err != nil {
		t.release()
	}
	return err
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

func (t *Tree) enterJob() (err error) {
	held := t.cmd.Process.WithHandle(func(process uintptr) {
		err = windows.AssignProcessToJobObject(t.job, windows.Handle(process))
		if err != nil {
			return
		}
		if status, _, _ := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(process); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(held, err)
}

// Survey does nothing: no descendant can leave the job.
func (t *Tree) Survey() {}

// Signal ends the whole tree, since Windows has no gentler signal for it.
func (t *Tree) Signal(os.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.TerminateJobObject(t.job, 1) // the processes may be gone
	}
}

func (t *Tree) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	return t.job == 0 || windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil) != nil || accounting.active == 0
}

func (t *Tree) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job != 0 {
		_ = windows.CloseHandle(t.job)
		t.job = 0
	}
}

// SignalAll does nothing: Windows has no job control.
func SignalAll(os.Signal) {}
