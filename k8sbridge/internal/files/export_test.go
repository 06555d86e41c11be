package files

var SpoolMemory = &spoolMemory
