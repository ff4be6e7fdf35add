"""Reads and checks what users pass in."""
