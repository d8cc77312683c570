#!/usr/bin/env bash
# Usage: ./build.sh COMMAND [ARGUMENTS]. Each command sets up what it needs, in .venv and build/.
#
#   build                  install the checkout into .venv, editable
#   test [PYTEST ARGS]     the tests; `-m level0` for the quick ones
#   example [NAME] [ARGS]  train `digits` (the default) or `signed_distance`; --help for more
#   bench [ARGS]           time the CPU kernels beside their rivals; --help for more
#   lint                   ruff, mypy and clang-format
#   sanitize [KIND]        the kernel tests under `address` (with undefined) and `thread`
#   gpu [STAGES]           build, test and time the CUDA kernels; offline, without MindSpore
#   matrix [STAGES]        other releases of MindSpore and CUDA, and other processors
set -euo pipefail
cd "$(dirname "$0")"
source tools/environment.sh

command=${1:-help}
shift || true
case $command in
  build)
    install_checkout
    ;;
  test)
    CMAKE_ARGS="${CMAKE_ARGS:-} -DMS_OPS_SIMULATOR=ON" install_checkout test
    pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal "$@"
    if python -c 'import mindspore; mindspore.set_device("GPU")' 2>/dev/null; then
      MS_OPS_TEST_TARGET=GPU pytest tests/framework "$@"
    fi
    ;;
  example)
    name=digits
    if [[ ${1:--} != -* ]]; then name=$1 && shift; fi
    install_checkout examples
    python -m "examples.$name" "$@"
    ;;
  bench)
    install_checkout examples,oracle
    make_venv build/rivals
    build/rivals/bin/pip install --quiet "numpy>=2" onnx onnxruntime
    MS_OPS_RIVALS_PYTHON=build/rivals/bin/python python -m benchmarks "$@"
    ;;
  lint)
    install_requirements lint
    ruff check .
    ruff format --check .
    mypy
    git ls-files '*.h' '*.cc' '*.cuh' '*.cu' | xargs clang-format --dry-run --Werror
    ;;
  sanitize | matrix)
    install_requirements test
    bash "tools/$command.sh" "$@"
    ;;
  gpu)
    "${PYTHON:-python3}" -m tools.gpu "$@"
    ;;
  *)
    sed -n '2,/^set/s/^# \?//p' build.sh
    [[ $command == help || $command == --help ]]
    ;;
esac
