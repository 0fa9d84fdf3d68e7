"""Gets the MLS working group's script files, test vectors and interface for the tests.

    python -m tests.outside_data [SOURCE]

SOURCE is a git repository, from which the pinned commit is taken, or a folder that holds its files.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY = "https://github.com/mlswg/mls-implementations"
COMMIT = "cfd450286d1bfd9cd2519b95c80f9771f94a5b1a"
FOLDER = Path(__file__).parent.parent / ".build" / "data"

# Each folder that the tests read, and its files in the repository.
PARTS = {
    "configs": "interop/configs/*.json",
    "vectors": "test-vectors/*.json",
    "proto": "interop/proto/*.proto",
}


def check_out(repository, commit, folder):
    commands = [
        ["init", "--quiet"],
        ["fetch", "--quiet", "--depth=1", "--", repository, commit],
        ["checkout", "--quiet", commit, "--", *PARTS.values()],
    ]
    for words in commands:
        try:
            subprocess.run(["git", "-C", folder, *words], check=True)
        except (OSError, subprocess.CalledProcessError):
            sys.exit(f"git cannot get commit {commit[:7]} from {repository}")


def get(source, target=FOLDER, commit=COMMIT):
    """Replaces the data in `target` only once all of the new data has been found."""
    with tempfile.TemporaryDirectory() as scratch:
        local = Path(source)
        if local.is_dir() and not (local / ".git").exists() and not (local / "HEAD").exists():
            root = local
        else:
            root = Path(scratch)
            check_out(local.resolve() if local.exists() else source, commit, root)
        found = {name: sorted(root.glob(pattern)) for name, pattern in PARTS.items()}
        if missing := [PARTS[name] for name, files in found.items() if not files]:
            sys.exit(f"{source} has no {', '.join(missing)}: it has to be a copy of {REPOSITORY}")
        for name, files in found.items():
            shutil.rmtree(target / name, ignore_errors=True)
            (target / name).mkdir(parents=True)
            for file in files:
                shutil.copyfile(file, target / name / file.name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default=REPOSITORY)
    get(parser.parse_args().source)
    print(f"The working group's data is in {FOLDER}, where `make test` finds it.")
