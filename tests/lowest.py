"""Prints a pin for the lowest version of each dependency that pyproject.toml declares."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    for requirement in project["project"]["dependencies"]:
        name, version = requirement.split(">=")
        print(f"{name}=={version}")
