PYTHON ?= python3
BIN = .venv/bin
# Checks that load the settings get a home of their own.
SCRATCH = AUTOMATOR_HOME=var/checks
# Installed packages come compiled. Ours would otherwise be compiled again by each process that a benchmark times.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install test test-on-sqlite test-on-postgresql check bench soak requirements

run: install
	AUTOMATOR_HOME=$${AUTOMATOR_HOME:-var} $(BIN)/automator serve --demo $(if $(PORT),--port $(PORT))

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.txt -e ".[all]"
	touch $@

.venv/installed-for-tests: .venv/installed requirements-test.txt
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt -r requirements-test.txt
	touch $@

# The queue's tests run twice: with Automator's own tables on SQLite, and on PostgreSQL.
# Those of these folders depend least on the database's locking, and have their second run in `make soak`.
LATER = tests/automator tests/upgrade $(addprefix tests/processes/,admin alerts definitions loads pipeline)

# Many tests wait for servers, so four at a time keep two cores busy.
test: .venv/installed-for-tests
	sh .ci/system-packages
	$(MAKE) --no-print-directory -j 2 test-on-sqlite test-on-postgresql

test-on-sqlite:
	$(BIN)/pytest -n 3 --dist worksteal

# It runs beside the other, so it prints only once it has ended.
test-on-postgresql:
	output=$$(AUTOMATOR_TEST_DATABASE=postgresql $(BIN)/pytest -m "queue and not slow" $(LATER:%=--ignore %) 2>&1); \
	status=$$?; printf '\n%s\n' "$$output"; exit $$status

check: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(SCRATCH) $(BIN)/automator makemigrations --check --dry-run

soak: .venv/installed-for-tests
	sh .ci/system-packages radosgw ceph-mon ceph-osd
	$(BIN)/pytest -m slow --timeout 7200
	AUTOMATOR_TEST_DATABASE=postgresql $(BIN)/pytest -m queue --timeout 7200

var/peers/installed: tests/benchmarks/peers/requirements.txt
	$(PYTHON) -m venv var/peers
	var/peers/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	touch $@

# ONLY="latency idle" picks some comparisons.
bench: .venv/installed-for-tests var/peers/installed
	sh .ci/system-packages
	$(BIN)/python -m tests.benchmarks.comparisons $(ONLY)

requirements:
	$(BIN)/python .ci/pin.py
