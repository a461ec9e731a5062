PYTHON ?= python3
BIN := .venv/bin
UV ?= $(BIN)/uv
ENVIRONMENTS ?= .venv
NEWEST_PYTHON ?= 3.13

.PHONY: demo test test-oldest test-newest benchmark docs

demo: .venv/base
	$(BIN)/roadsight demo

test: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# The tests, with the oldest or the newest supported versions of Python and of every dependency.
test-oldest test-newest: test-%: $(ENVIRONMENTS)/%/installed
	$(ENVIRONMENTS)/$*/bin/pytest $(PYTEST_ARGUMENTS)

benchmark: .venv/test
	$(BIN)/python benchmarks/speed.py

docs: .venv/test
	$(BIN)/python docs/generate_reference.py

.venv/base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(BIN)/uv: .venv/base
	$(BIN)/python -m pip install --quiet uv

# sed turns each lower bound, such as "numpy>=2.1", into a constraint, such as "numpy==2.1.*".
$(ENVIRONMENTS)/oldest/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python 3.11 $(@D)
	sed -n 's/.*"\([a-z][a-z0-9-]*\)>=\([0-9.]*\)".*/\1==\2.*/p' pyproject.toml > $(@D)/constraints.txt
	$(UV) pip install --quiet --python $(@D) --resolution lowest-direct -c $(@D)/constraints.txt -e ".[train,ray]"
	$(UV) pip install --quiet --python $(@D) -c $(@D)/constraints.txt -e ".[test]"
	touch $@

$(ENVIRONMENTS)/newest/installed: pyproject.toml | $(UV)
	$(UV) venv --quiet --clear --python $(NEWEST_PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D) -e ".[train,ray,test]"
	touch $@

# Installs a Debian package where make runs as root, and otherwise fails.
apt_install = { [ "$$(id -u)" = 0 ] && apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(1); }

# The browser tests use the system's Chromium where there is one. The Firefox tests skip without Firefox, and the tests
# that run in a network namespace skip without `ip`.
.venv/test: .venv/base
	$(BIN)/python -m pip install --quiet -e ".[train,ray,test]"
	command -v chromium || $(call apt_install,chromium) || $(BIN)/playwright install chromium
	command -v firefox-esr || command -v firefox || $(call apt_install,firefox-esr) || echo "Firefox is not installed"
	command -v ip || $(call apt_install,iproute2) || echo "iproute2 is not installed"
	touch $@
