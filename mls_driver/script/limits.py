"""The sizes past which a script is refused. docs/limits.md lists them."""

FILE_BYTES = 128 << 20
STEPS = 200_000
ACTORS = 100_000
NAME_BYTES = 65_535
VALUE_BYTES = 16 << 20
PROBLEMS = 1_000
