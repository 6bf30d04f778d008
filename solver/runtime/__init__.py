"""Where the solver runs: its process, its jobs, its log, and its windows of frames on a device."""
