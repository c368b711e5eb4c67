"""Runs a whole fleet on one machine: a broker, the server and the agents, each a process."""
