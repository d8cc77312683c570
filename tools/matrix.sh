# What CI has no time for. Arguments pick among the stages; the default is all of them.
#
# mindspore  level0 on the oldest supported MindSpore and Python, and on the newest of both
# huge       more than 2^31 elements: every operator on the CPU, four on the virtual GPU; needs 20 GB
# cuda       compiles the CUDA library with nvcc 11.8, 12.x and this machine's, spills as errors
# package    installs the wheel, which has CUDA, and a git URL without CUDA, in a clean environment
# x86        the quick kernel tests on an emulated processor without AVX
# aarch64    the same on an emulated Arm processor
#
# Needs Debian 12 on x86-64, micromamba, and: apt-get install g++-11 g++-aarch64-linux-gnu qemu-user
set -euo pipefail
source tools/environment.sh
folder=$PWD/build/matrix
mkdir -p "$folder"

# apt_for ARCHITECTURE ARGS: apt-get with lists of its own, non-free included, and nothing installed.
apt_for() {
  local state=$folder/apt-$1
  mkdir -p "$state"/{lists/partial,archives/partial,sources} && touch "$state/status"
  for list in /etc/apt/sources.list /etc/apt/sources.list.d/debian.*; do
    [[ -f $list ]] && sed -E 's/ main( .*)?$/ main non-free/' "$list" >"$state/sources/${list##*/}"
  done
  apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State=$state" \
    -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o Dir::Etc::SourceList=/dev/null \
    -o "Dir::Etc::SourceParts=$state/sources" -o APT::Sandbox::User=root "${@:2}"
}

# unpack ARCHITECTURE DESTINATION
unpack() {
  for package in "$folder/apt-$1"/archives/*.deb; do dpkg-deb --extract "$package" "$2"; done
}

stage_mindspore() {
  local python release environment
  for pair in "3.9 mindspore==2.7.2" "3.12 mindspore<2.11"; do
    read -r python release <<<"$pair"
    environment=$folder/python$python
    [[ -d $environment ]] || micromamba create -qy -p "$environment" -c conda-forge "python=$python" pip
    "$environment/bin/python" -m pip install --quiet --upgrade "$release" "numpy<2" hypothesis pytest pybind11
    # The benchmarks and tools are not run here, but their syntax must suit each Python too.
    git ls-files '*.py' | "$environment/bin/python" -m compileall -q -i -
    # The libraries link neither MindSpore nor Python, so only the small module is built again.
    cmake -GNinja -Saot_kernels -Bbuild/host -DMS_OPS_CUDA=OFF -DMS_OPS_WERROR=ON \
      -U '*Python*' -U 'PYTHON*' -U 'PYBIND11*' "-DPython_EXECUTABLE=$environment/bin/python" \
      "-Dpybind11_DIR=$("$environment/bin/python" -m pybind11 --cmakedir)"
    cmake --build build/host
    cp ms_ops/libms_ops_cpu.so build/host
    "$environment/bin/python" -m pip list 2>/dev/null | grep mindspore
    MS_OPS_TEST_BUILD=build/host "$environment/bin/python" -m pytest -q -m level0 --combinations=all tests/framework
  done
}

stage_huge() {
  install_for_tests
  # On the virtual GPU the other operators take from half an hour to several hours each.
  # `./build.sh gpu` runs them all on a card.
  MS_OPS_TEST_LONG=1 python -m pytest tests/kernels/test_huge.py \
    -k 'not virtual or bias_add or gelu or kthvalue or median-virtual'
}

# Debian spreads its toolkit over /usr. This gives it the layout of NVIDIA's own, under $1.
fetch_cuda11() {
  local unpacked=$folder/cuda11-packages
  apt_for amd64 update
  (cd "$folder/apt-amd64/archives" && apt_for amd64 download nvidia-cuda-toolkit nvidia-cuda-dev)
  unpack amd64 "$unpacked"
  mkdir -p "$1"/{bin,lib64,nvvm}
  cp -r "$unpacked"/usr/bin/{cudafe++,fatbinary,nvlink,ptxas} \
    "$unpacked"/usr/lib/nvidia-cuda-toolkit/bin/{cicc,crt,nvcc} "$1/bin"
  cp "$unpacked"/usr/lib/x86_64-linux-gnu/lib{cudart_static,cudadevrt}.a "$1/lib64"
  mv "$unpacked/usr/lib/nvidia-cuda-toolkit/libdevice" "$1/nvvm"
  mv "$unpacked/usr/include" "$1"
  rm -r "$unpacked"
  printf '%s\n' 'TOP = $(_HERE_)/..' 'NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice' \
    'PATH += $(_HERE_):' 'INCLUDES += "-I$(TOP)/include"' 'LIBRARIES =+ "-L$(TOP)/lib64"' \
    >"$1/bin/nvcc.profile"
}

stage_cuda() {
  [[ -f $folder/cuda11/bin/nvcc.profile ]] || fetch_cuda11 "$folder/cuda11"
  [[ -d $folder/cuda12 ]] || micromamba create -qy -p "$folder/cuda12" -c conda-forge \
    cuda-nvcc-impl cuda-cudart-static cuda-cudart-dev cuda-cccl cuda-version=12.0
  for major in 11 12; do
    CUDAARCHS=70 CUDAHOSTCXX=g++-11 CXX=g++-11 TARGETS=ms_ops_cuda \
      build_libraries "$folder/nvcc$major" -DMS_OPS_CUDA=ON -DMS_OPS_WERROR=ON \
      "-DCMAKE_CUDA_COMPILER=$folder/cuda$major/bin/nvcc"
  done
  TARGETS=ms_ops_cuda build_libraries "$folder/nvcc" -DMS_OPS_CUDA=ON -DMS_OPS_WERROR=ON
}

# try_installed FOLDER CUDA_LINE: away from the checkout, in FOLDER's environment.
try_installed() (
  cd "$1"
  [[ $(cat environment/lib/*/site-packages/ms_ops-*.dist-info/top_level.txt) == ms_ops ]]
  ls environment/lib/*/site-packages/ms_ops/{py.typed,_native.pyi}
  environment/bin/python -m ms_ops | tee status
  grep -q "^CUDA: $2" status
  environment/bin/python -m examples.digits --require 0.92
  environment/bin/pip install --quiet mindone==0.5.0 torch==2.13.0
  run_readme_example "$PWD/environment/bin/python"
  environment/bin/pip uninstall --quiet --yes ms_ops
)

stage_package() {
  local work
  work=$(mktemp -d)
  cp -r examples "$work"
  make_venv "$work/environment"
  rm -rf dist && ./build.sh wheel
  CXX=/bin/false "$work/environment/bin/pip" install --quiet "$(echo dist/*.whl)[examples]"
  try_installed "$work" toolkit
  time CMAKE_ARGS=-DMS_OPS_CUDA=OFF "$work/environment/bin/pip" install --quiet --no-cache-dir "git+file://$PWD"
  try_installed "$work" not
  rm -r "$work"
}

stage_x86() {
  build_libraries build/x86 -DMS_OPS_WERROR=ON
  # NumPy's OpenBLAS can misjudge the emulated processor, and then fails on import.
  OPENBLAS_CORETYPE=Nehalem MS_OPS_TEST_BUILD=build/x86 MS_OPS_TEST_BACKENDS=cpu \
    qemu-x86_64 -cpu Nehalem "$(command -v python)" -m pytest -q -m level0 tests/kernels
}

stage_aarch64() {
  local root=$folder/arm64
  if [[ ! -d $root/site ]]; then
    apt_for arm64 update
    apt_for arm64 install --download-only --no-install-recommends --yes python3.11 libstdc++6
    unpack arm64 "$root"
    pip install --quiet --target "$root/site" --platform manylinux2014_aarch64 --python-version 3.11 \
      --only-binary :all: "numpy<2" hypothesis pytest
  fi
  build_libraries $folder/aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DMS_OPS_WERROR=ON
  MS_OPS_TEST_BUILD=$folder/aarch64 PYTHONHOME=$root/usr PYTHONPATH=$root/site \
    qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3.11" -m pytest -q -m level0 tests/kernels
}

for stage in ${@:-mindspore huge cuda package x86 aarch64}; do "stage_$stage"; done
