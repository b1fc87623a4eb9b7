name: rlcourse
channels:
  - conda-forge
  - nodefaults
# conda-forge has no Numba for Python 3.15, so pip installs the libraries.
dependencies:
  - python=3.15
  - pip
  - pip:
      - --editable .
