"""Run MLS (RFC 9420) scenario scripts against implementations and referee the traffic."""

__version__ = "0.1.0"
