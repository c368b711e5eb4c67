"""Writes a deployment: a folder for each machine or container, with its key and its settings."""
