PYTHON ?= python3
# Only the command line sets these: many clusters have a DATA in the environment.
DATA :=
OPTIONS :=
BIN := .venv/bin

.PHONY: demo test docs reference bench ffcv

# Run the training recipe on the sample set, or on DATA=folder, and draw its first samples.
demo: .venv/with-package
	$(BIN)/rocal-py run imagenet_train --epochs 3 $(if $(DATA),--set "data=$$DATA")
	$(BIN)/rocal-py preview imagenet_train -o preview.png $(if $(DATA),--set "data=$$DATA")

test: .venv/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

# Build the manual as a site in build/docs. To read and search it, run `.venv/bin/mkdocs serve`.
docs: .venv/with-docs
	$(BIN)/mkdocs build

# Write docs/ops.md, its pictures, the JSON Schema and the type stubs again, after changing an op.
reference: .venv/with-test
	$(BIN)/python -m rocal_py.reference

# Compare loaders on the sample set, or on DATA=folder. OPTIONS go to `python -m benchmarks.loaders`.
bench: .venv/with-bench
	$(BIN)/python -m benchmarks.loaders $(if $(DATA),"$$DATA") $(OPTIONS)

# Add FFCV to the benchmark. It needs a C++ compiler, pkg-config, OpenCV and TurboJPEG; on Debian:
#   apt-get install g++ pkg-config libopencv-dev libturbojpeg0-dev
# Its own list of dependencies would bring a second OpenCV, so only what it imports is installed.
ffcv: .venv/with-bench
	$(BIN)/pip install --quiet assertpy setuptools tqdm wheel
	$(BIN)/pip install --quiet --no-deps --no-build-isolation ffcv==1.0.2

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each of these files records an install, which is redone only when pyproject.toml is newer.
.venv/with-package: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	@touch $@

.venv/with-test .venv/with-bench .venv/with-docs: .venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	@touch $@ .venv/with-package
