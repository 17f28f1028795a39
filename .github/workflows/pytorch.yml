# overspill depends on how PyTorch's allocator answers a refusal, which PyTorch does not promise to
# keep. This runs the allocator tests on whichever release is newest, and on the older ones.
name: PyTorch releases

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  allocators:
    name: PyTorch ${{ matrix.torch }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        torch: [newest, 2.10.0, 2.0.1]
        include:
          - python: "3.11"
          # The newest PyTorch will one day drop Python 3.11, and pip would then offer an older one.
          - torch: newest
            python: "3.13"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: make test-torch TORCH=${{ matrix.torch }}
