# The CPU library under the sanitizers. Arguments after the kind go to pytest.
#
# address: the kernel tests under AddressSanitizer and UBSan. Instrumenting is slow, so only one
#          instruction set is built unless INSTRUCTION_SETS lists more.
# thread:  the thread pool under ThreadSanitizer.
set -euo pipefail
source tools/environment.sh

# run_tests FOLDER RUNTIME [PYTEST ARGS]
run_tests() {
  # Python is not built with the runtime, which must load first and find the C++ library there.
  local preload
  preload="$(c++ "-print-file-name=$2") $(c++ -print-file-name=libstdc++.so)"
  # The sanitizers' fixed memory layout does not survive every kernel's address randomisation.
  setarch --addr-no-randomize env "LD_PRELOAD=$preload" "MS_OPS_TEST_BUILD=$1" \
    MS_OPS_TEST_BACKENDS=cpu OPENBLAS_NUM_THREADS=1 \
    python -m pytest --capture=sys --numprocesses=2 "${@:3}"
}

one_set=baseline
if grep -qw avx2 /proc/cpuinfo; then one_set=avx2; fi
if [[ $(uname -m) == aarch64 ]]; then one_set=neon; fi

for kind in ${1:-address thread}; do
  if [[ $kind == address ]]; then
    build_libraries build/address -DMS_OPS_SANITIZE=address,undefined \
      "-DMS_OPS_INSTRUCTION_SETS=${INSTRUCTION_SETS:-$one_set}"
    ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
      run_tests build/address libasan.so tests/kernels "${@:2}"
  else
    build_libraries build/pool -DMS_OPS_SANITIZE=thread -DMS_OPS_OPERATORS=bias_add \
      "-DMS_OPS_INSTRUCTION_SETS=$one_set"
    TSAN_OPTIONS=halt_on_error=1 \
      run_tests build/pool libtsan.so tests/kernels/test_foundations.py -k several_threads "${@:2}"
  fi
done
