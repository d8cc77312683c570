# The tests on every device target that this machine has. Arguments go to pytest.
set -euo pipefail
source tools/environment.sh
# A fifth of the time that MindSpore takes to compile a graph is otherwise spent in malloc.
export GLIBC_TUNABLES=glibc.malloc.tcache_count=1000:glibc.malloc.mxfast=0
pytest=(python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal)

# The arguments may select no test that depends on the target, and pytest then exits with 5.
run_on_gpu_target() { MS_OPS_TEST_TARGET=GPU "${pytest[@]}" "$@" || (($? == 5)); }

# Only the whole suite, with pairs or all, launches every kernel.
coverage=()
if has_virtual_gpu && (($# == 0)) && [[ ! -v MS_OPS_TEST_BACKENDS ]]; then
  coverage=(--every-cuda-kernel)
fi
"${pytest[@]}" "${coverage[@]}" "$@"

if has_virtual_gpu; then
  echo "The framework tests on the virtual GPU:"
  on_virtual_gpu run_on_gpu_target "$@"
else
  echo "Left out: the kernel tests on nvcc's PTX, and the framework tests on MindSpore's GPU target."
  echo "They run on the virtual GPU, which needs x86-64 and nvcc on PATH or in CUDACXX."
fi
if python -c 'import mindspore; mindspore.set_device("GPU")' 2>/dev/null; then
  echo "The framework tests on this machine's GPU:"
  run_on_gpu_target "$@"
fi
