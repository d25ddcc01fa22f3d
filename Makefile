# A thin layer on the `tdbook` command. Options: SECTION=06, SCALE=4, SEED=1.
RUN := bash scripts/run
ONLY := $(if $(SECTION),--section "$(SECTION)")
ENV := .conda/.ready
ifdef SCALE
export TDBOOK_SCALE := $(SCALE)
endif
ifdef SEED
export TDBOOK_SEED := $(SEED)
endif

.PHONY: book test check accept draft preview lab assignments test-browser test-versions bench long tune mutants clean help

book: $(ENV) ## Build the site, the PDF and the EPUB in _book/ (the default)
	@$(RUN) tdbook build $(ONLY)

test: $(ENV) ## Run the linters, the type checker and the tests
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) python scripts/lint_notebooks.py
	$(RUN) actionlint .github/workflows/book.yml
	$(RUN) python -m mypy
	$(RUN) python -m pytest --quiet --numprocesses=auto --maxprocesses=4 --dist=loadfile

check: $(ENV) ## Run what is stale, and fail if anything shown has drifted
	@$(RUN) tdbook check $(ONLY)

accept: $(ENV) ## Rewrite data/baseline/ and figures/ from this run
	@$(RUN) tdbook accept $(ONLY)

draft: $(ENV) ## Build a quick site from a few short runs
	@TDBOOK_DRAFT=1 $(RUN) tdbook build $(ONLY)

preview: $(ENV) ## Serve the site, and reload it on save
	@$(RUN) tdbook preview $(ONLY)

lab: $(ENV) ## Open the chapters as notebooks in JupyterLab
	@$(RUN) tdbook lab

assignments: $(ENV) ## Write student notebooks and solutions to _assignments/
	@$(RUN) tdbook assignments

test-browser: book .conda/.extra-browser ## Test the site in Chromium, which must be installed, and in Firefox
	$(RUN) python -m pytest --quiet --numprocesses=2 tests/browser

test-versions: $(ENV) ## Run the documented examples after a plain pip install of the newest dependencies
	$(RUN) python scripts/versions.py

bench: .conda/.extra-bench ## Time the library beside its peers
	@# By itself, since it would hold JAX and Gymnasium back a release.
	$(RUN) python -m pip install --quiet --root-user-action=ignore --no-deps gymnax==1.1.0
	$(RUN) python benchmarks/speed.py

long: .conda/.extra-long ## Run the stored studies that are missing or out of date, for hours
	@$(RUN) tdbook long $(ONLY)

tune: $(ENV) ## Print the best learning rates for a deep section (needs SECTION)
	$(RUN) python benchmarks/tune.py "$(SECTION)"

mutants: $(ENV) ## Plant bugs one at a time, and see what catches each
	$(RUN) python benchmarks/mutants.py

clean: ## Remove what builds made, but keep the environment
	rm -rf _book _build _assignments .quarto dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-13s %s\n", $$1, $$2}' Makefile

$(ENV): environment.yml
	@python3 scripts/environment.py

.conda/.extra-%: $(ENV) pyproject.toml
	$(RUN) python -m pip install --quiet --root-user-action=ignore --no-build-isolation --editable ".[$*]"
	@touch $@
