# Each target sets up what it needs in .venv and .build.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BC := .build/bouncycastle
LOWEST := .build/lowest
PROTOC := .build/protoc

.PHONY: run test test-lowest data lint proto golden interop bench bench-wide mutants clean

run: $(VENV)/.runtime
	@$(BIN)/mls-driver run configs/basic.json --script hello --format text

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n auto $(ARGS)

# The working group's data for the tests. FROM is a copy of their repository, if you have one.
data:
	$(PYTHON) -m tests.outside_data $(if $(FROM),"$(FROM)")

# The tests that lean most on the dependencies, on the lowest versions that we declare.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python -m pytest -q tests/mls tests/builtin tests/clients/test_remote.py \
		tests/cli/test_main.py tests/transcript/test_reader.py tests/transcript/test_repeats.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A later generator writes code that refuses protobuf 5. This one has wheels up to Python 3.12.
proto:
	$(PYTHON) -m venv $(PROTOC)
	$(PROTOC)/bin/python -m pip install --quiet --disable-pip-version-check grpcio-tools==1.64.3
	$(PROTOC)/bin/python -m grpc_tools.protoc -Imls_driver/interface=proto --python_out=. \
		--pyi_out=. mls_driver/interface/mls_client.proto

# Record the golden transcripts anew, after a deliberate change to the embedded client's bytes.
RECORD = $(BIN)/mls-driver run --quiet --seed 1 -o tests/golden
golden: $(VENV)/.runtime
	$(RECORD)/story.jsonl -e 'Cab;Cac;Ub;Sa:1;Dab;Sc:2;Eb:1,!2' --suite 1
	$(RECORD)/nist-private.jsonl -e 'Cab;Sb:1;Ea:1' --suite 2 --handshake private --rpc
	$(RECORD)/planted-bug.jsonl -e 'Cab;Sa:1' --client builtin:nonzero-padding --suite 3 \
		--handshake public; test $$? = 1

# The bundled scripts on BouncyCastle. Needs a JDK and Maven.
interop: $(VENV)/.runtime $(BC)/Launcher.class
	$(BIN)/mls-driver test interop/harness.json --seed 1 -o .build/interop.jsonl $(ARGS)

# docs/performance.md has the rows and the options for ARGS.
bench: $(VENV)/.runtime
	$(BIN)/python -m benchmarks.ratios $(if $(GO_RUNNER),--go-runner "$(GO_RUNNER)") \
		$(if $(CONFIGS),--configs "$(CONFIGS)") $(if $(MLSPP),--server "mlspp=$(MLSPP)") \
		$(if $(TS_MLS),--server "ts-mls=$(TS_MLS)") $(ARGS)

bench-wide: $(VENV)/.runtime
	$(BIN)/python -m benchmarks.wide $(ARGS)

# Switches off each check of the embedded client on one path at a time.
mutants: $(VENV)/.runtime
	$(BIN)/python -m benchmarks.mutants $(ARGS)

clean:
	rm -rf .venv .build

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.runtime

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tests/lowest.py > $(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--constraint $(LOWEST)/pins.txt --editable . cryptography-vectors jsonschema pyhpke pytest
	@touch $@

$(BC)/Launcher.class: interop/bouncycastle/pom.xml interop/bouncycastle/Launcher.java
	rm -rf $(BC)
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies \
		-DoutputDirectory="$(CURDIR)/$(BC)/lib"
	javac -cp '$(BC)/lib/*' -d $(BC) interop/bouncycastle/Launcher.java
