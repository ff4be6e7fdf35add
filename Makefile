PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint api docs vignettes scoreboard benchmarks r-package test-lower-bounds test-release

demo: $(VENV)/.has-base
	$(BIN)/python vignettes/demo.py

# The R tests run if R is installed. pytest's closing lines name whatever was left out.
test: $(VENV)/.has-test $(if $(shell command -v Rscript),$(VENV)/.has-r)
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

api: $(VENV)/.has-base
	$(BIN)/python docs/write_api.py

docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build --strict

vignettes: $(VENV)/.has-vignettes $(VENV)/.has-r
	cd vignettes && for script in [0-9]_*.py; do \
		$(abspath $(BIN))/jupytext -q --to ipynb --output - $$script | \
		TQDM_DISABLE=1 PATH="$(abspath $(BIN)):$$PATH" jupyter nbconvert --stdin --execute --to markdown \
			--output $${script%.py} --NbConvertApp.output_files_dir=figures || exit; done

# DATA may name a folder of further .npz data sets.
scoreboard: $(VENV)/.has-benchmarks
	$(BIN)/python benchmarks/scoreboard.py $(if $(DATA),--data $(DATA))

benchmarks: $(VENV)/.has-benchmarks
	$(BIN)/python benchmarks/scoreboard.py --check --write $(if $(DATA),--data $(DATA))
	for name in core kernels default_fit matrices study inference sizes; do \
		$(BIN)/python benchmarks/$$name.py --write $(if $(DATA),--data $(DATA)) || exit; done
	mkdir -p build/library
	R CMD INSTALL -l build/library R
	for part in bridge glmnet; do \
		R_LIBS=build/library RETICULATE_PYTHON="$(abspath $(BIN))/python" \
			Rscript benchmarks/from_r.R $$part > build/table.md && \
		$(BIN)/python benchmarks/tables.py from_r.$$part < build/table.md || exit; done

# dist/smmk_<version>.tar.gz: the R package with the Python one inside, for install_smmk() to find.
r-package: $(VENV)/.has-base
	rm -rf build
	mkdir -p build dist
	cp -R R build/R
	$(BIN)/python -m pip wheel -q --no-deps -w build/R/inst/python .
	cd dist && RETICULATE_PYTHON="$(abspath $(BIN))/python" R CMD build ../build/R

test-lower-bounds:
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^]/s/.*"\(.*\)>=\(.*\)".*/\1==\2/p' pyproject.toml > .venv-lowest/pins
	.venv-lowest/bin/python -m pip install -q -c .venv-lowest/pins -e ".[test]"
	.venv-lowest/bin/python -m pytest -q -n 2 --dist loadgroup

test-release:
	PYTHON=$(PYTHON) bash .ci/release

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -e ".$(if $(filter base,$*),,[$*])"
	touch $@
