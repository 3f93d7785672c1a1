PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install demo test lint constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/edge-summarizer demo

# Many tests wait on real-time streams, so more workers than cores still pay.
test: install
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(PYTEST_FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins what .venv holds. Run it on Linux x86-64 with Python 3.11, whose versions suit the later ones too.
constraints:
	{ echo '# Made by `make constraints`. See docs/architecture.md.'; \
	  $(BIN)/pip list --format=freeze --exclude edge-summarizer --exclude pip \
	  | sed -E 's/\+.*//; s/^onnxruntime-gpu(.*)/onnxruntime\1\n&/'; } > constraints.txt
