"""Reads data sets as people save them, and saves and loads solutions."""
