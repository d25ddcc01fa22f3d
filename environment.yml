name: tdbook
channels:
  - conda-forge
dependencies:
  # The emulator for Atari has no build for Python 3.15, and the browser's Python is 3.14 too.
  - python=3.14.8
  - pip=26.2.1
  - quarto=1.9.38
  - nodejs=26.10.0
  - actionlint=1.7.12
  - pip:
      # The library
      - numpy==2.5.5  # the latest that numba takes
      - scipy==1.18.1
      - numba==0.68.1
      - pandas==3.1.2
      - matplotlib==3.11.2
      - gymnasium==1.4.0
      - torch==2.16.0
      - safetensors==0.8.0
      - cloudpickle==3.1.2  # the latest that distributed takes
      - joblib==1.6.0
      - distributed==2027.1.0
      - psutil==7.2.2
      - py-cpuinfo==9.0.0
      - tqdm==4.70.2
      # The book
      - jupyterlab==4.7.1
      - jupytext==1.19.8
      - nbclient==0.11.0
      - ipykernel==7.4.0
      - pyyaml==6.0.5
      - filelock==4.7.0
      - griffe==2.5.0
      # The tests
      - pytest==9.2.0
      - pytest-xdist==3.9.0
      - hypothesis==6.179.0
      - ruff==0.17.9
      - mypy==2.5.0
      - hatchling==1.33.0
      - editables==0.6
