package writer

func ignoreJobControl() {}
