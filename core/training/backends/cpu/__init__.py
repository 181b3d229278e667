"""The CPU back end and every training kernel. The entry point is `backend.CpuBackend`."""
