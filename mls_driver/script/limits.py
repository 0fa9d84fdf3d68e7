"""The sizes past which a script is refused. docs/limits.md lists them."""

LENGTH_BYTES = 128 << 20  # all the `length` values of a file
STEPS = 200_000  # in a file
ACTORS = 100_000  # in a script
ENTRIES = 100_000  # in any other list, and among named things
SHORTHAND = 200_000  # characters
NAME_BYTES = 65_535
VALUE_BYTES = 16 << 20
PROBLEMS = 1_000
