"""The embedded client: the interop service on top of `mls`."""
