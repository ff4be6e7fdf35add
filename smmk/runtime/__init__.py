"""Threads, jobs, progress, compilation and size limits."""
