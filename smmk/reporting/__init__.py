"""Summaries, tables and the data behind plots."""
