#!/usr/bin/env bash
# Usage: ./build.sh COMMAND [ARGUMENTS]. Each command sets up what it needs, in .venv and build/.
#
#   build                  install the checkout into .venv, editable
#   test [PYTEST ARGS]     the tests; `-m level0` for the quick ones
#   virtual ARGS           `python ARGS`, with a virtual GPU as MindSpore's GPU target
#   example [NAME] [ARGS]  `digits` (the default), `signed_distance`, `denoise`, `fine_tune` or
#                          `generate`; --help for more
#   bench [ARGS]           time the CPU kernels beside their rivals; --help for more
#   models [ARGS]          time whole models in PyTorch, on built-ins and on ms_ops; --help for more
#   architectures [NAMES]  compare mindone's transformers with PyTorch's; all take a quarter of an hour
#   traffic [ARGS]         counters of the CUDA kernels on the benchmark's rows; needs nvcc, no GPU
#   docs                   render the manual and the API reference into build/manual
#   wheel                  an sdist, and a wheel that needs no compiler to install, in dist/
#   lint                   ruff, mypy and clang-format
#   sanitize [KIND]        the CPU kernels under `address` (with undefined) and `thread`
#   gpu [STAGES]           build, test and time the CUDA kernels; offline, without MindSpore
#   matrix [STAGES]        huge tensors, other releases of MindSpore and CUDA, and other processors
set -euo pipefail
caller=$PWD
cd "$(dirname "$0")"
source tools/environment.sh

command=${1:-help}
shift || true
case $command in
  build)
    install_checkout
    ;;
  test)
    timed install_for_tests
    timed bash tools/test.sh "$@"
    ;;
  virtual)
    install_for_tests >&2
    if ! has_virtual_gpu; then
      echo "The virtual GPU needs an x86-64 machine, and nvcc on PATH or in CUDACXX." >&2
      exit 1
    fi
    export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
    cd "$caller"
    on_virtual_gpu exec python "$@"
    ;;
  example)
    name=digits
    if [[ ${1:--} != -* ]]; then name=$1 && shift; fi
    if [[ $name == fine_tune || $name == generate ]]; then
      install_checkout oracle
      install_mindone
    else
      install_checkout examples
    fi
    python -m "examples.$name" "$@"
    ;;
  bench)
    install_checkout examples,oracle
    make_venv build/rivals
    build/rivals/bin/pip install --quiet "numpy>=2" onnx onnxruntime opencv-python-headless scipy
    MS_OPS_RIVALS_PYTHON=build/rivals/bin/python python -m benchmarks "$@"
    ;;
  models)
    install_checkout examples,oracle,test
    install_models mindcv==0.3.0
    install_mindone
    python -m benchmarks.models "$@"
    ;;
  architectures)
    install_checkout oracle
    install_mindone
    python -m tools.architectures "$@"
    ;;
  traffic)
    install_for_tests oracle >&2
    python -m benchmarks.traffic "$@"
    ;;
  docs)
    install_checkout docs
    sphinx-build --quiet --fail-on-warning --fresh-env docs build/manual
    echo "Open build/manual/index.html"
    ;;
  wheel)
    rm -rf build/packaging build/packages
    make_venv build/packaging
    source build/packaging/bin/activate
    pip install --quiet auditwheel build patchelf
    python -m build --outdir build/packages
    auditwheel repair --wheel-dir dist build/packages/*.whl
    mv build/packages/*.tar.gz dist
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
