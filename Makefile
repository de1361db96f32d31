PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test encoder lint test-llm test-train smoke bench pins

run: .venv/runtime
	$(BIN)/python manage.py serve --demo $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Needs JURYROOM_TEST_LLM_URL and JURYROOM_TEST_LLM_MODEL; JURYROOM_TEST_LLM_KEY is optional.
test-llm: .venv/dev
	$(BIN)/pytest -m llm $(ARGS)

# It installs the optional extra for training, and takes a few minutes on a CPU.
test-train: .venv/dev
	$(BIN)/pip install --quiet -r requirements-train.txt -c requirements-dev.txt
	$(BIN)/pytest -m train $(ARGS)

# The optional sentence encoder, without which its tests skip.
encoder: .venv/dev
	$(BIN)/pip install --quiet -r requirements-encoder.txt -c requirements-dev.txt

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	JURYROOM_DATA_DIR=$$(mktemp -d) $(BIN)/python manage.py makemigrations --check --dry-run

smoke: .venv/dev
	bash .ci/smoke

bench: .venv/dev
	$(BIN)/python -m benchmarks.labelling $(ARGS)

# After a change to the dependencies in pyproject.toml. Needs uv.
pins:
	uv pip compile pyproject.toml --universal --python-version 3.11 --no-header --no-annotate -q -o requirements.txt
	uv pip compile pyproject.toml --extra dev -c requirements.txt --universal --python-version 3.11 --no-header --no-annotate -q -o requirements-dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Juryroom needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/runtime: requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

.venv/dev: requirements-dev.txt .venv/runtime
	$(BIN)/pip install --quiet -r requirements-dev.txt
	@touch $@
