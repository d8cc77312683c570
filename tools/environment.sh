# The virtual environments of build.sh and the scripts beside this one. Source it from the root.

checkout=$PWD
# Lets checkouts share compiled objects.
export CCACHE_BASEDIR=$checkout

# timed COMMAND...: runs it, and says how long it took.
timed() {
  local start=$SECONDS
  "$@"
  printf 'Took %d:%02d: %s\n' $(((SECONDS - start) / 60)) $(((SECONDS - start) % 60)) "$*"
}

# make_venv FOLDER: with $PYTHON, or else the first interpreter that MindSpore supports.
make_venv() {
  [[ -x $1/bin/pip ]] && return
  local supported='import sys; sys.exit(not (3, 9) <= sys.version_info < (3, 13))' candidate
  for candidate in ${PYTHON:-python3 python3.12 python3.11 python3.10 python3.9}; do
    if "$candidate" -c "$supported" 2>/dev/null; then
      "$candidate" -m venv "$1"
      return
    fi
  done
  echo "ms_ops needs Python 3.9 to 3.12. Set PYTHON to such an interpreter." >&2
  return 1
}

# requirements [EXTRAS]: lists the build tools, or with an argument the package's dependencies too.
requirements() {
  python - "$@" <<'PYTHON'
import pathlib, sys, tomli
settings = tomli.loads(pathlib.Path("pyproject.toml").read_text())
project = settings["project"]
print(*settings["build-system"]["requires"], sep="\n")
for names in sys.argv[1:]:
    extras = [project["optional-dependencies"][name] for name in names.split(",") if name]
    print(*sum(extras, project["dependencies"]), sep="\n")
PYTHON
}

activate_venv() {
  make_venv .venv
  source .venv/bin/activate
  python -c 'import tomli' 2>/dev/null || pip install --quiet tomli
}

# install_requirements EXTRAS: activates .venv, with the build tools and the package's dependencies.
install_requirements() {
  activate_venv
  echo "Installing the requirements into .venv; the first time, MindSpore alone is 2.5 GB."
  requirements "${1:-}" >.venv/requirements.txt
  pip install --quiet --requirement .venv/requirements.txt
}

# install_checkout EXTRAS: also compiles whatever has changed, and links the checkout into .venv.
# It compiles only what this machine can run, until the tests have once asked for everything.
install_checkout() {
  local -x CMAKE_ARGS="-DMS_OPS_NATIVE=ON ${CMAKE_ARGS:-}"
  activate_venv
  pip install --quiet --requirement <(requirements)
  install_requirements "${1:-}" &
  # The kernels need not wait for the downloads. The rest does: the virtual GPU includes MindSpore's
  # headers.
  if [[ ! -d build/editable ]]; then
    xargs cmake -GNinja -Saot_kernels -Bbuild/editable <<<"$CMAKE_ARGS"
    cmake --build build/editable
  fi
  wait $!
  python setup.py --quiet build_ext --inplace
  pip show --quiet ms_ops 2>/dev/null || pip install --quiet --no-build-isolation --editable .
}

# install_models NAME==VERSION...: others' models, without their pins of MindSpore and much else.
install_models() { pip install --quiet --no-deps "$@"; }

# install_mindone: with transformers, and the dependencies that their text and vision models import.
# They also need the `oracle` extra's PyTorch.
install_mindone() {
  install_models mindone==0.5.0 transformers==4.57.1 'tokenizers>=0.22,<0.23' 'huggingface-hub<1' \
    regex requests urllib3 idna certifi charset-normalizer sentencepiece pyyaml tqdm omegaconf \
    antlr4-python3-runtime==4.9.3 trampoline 'opencv-python-headless<4.11' importlib_metadata zipp
}

# install_for_tests [EXTRAS]: the checkout, with the virtual GPU if there is an nvcc.
install_for_tests() {
  CMAKE_ARGS="${CMAKE_ARGS:-} -DMS_OPS_SIMULATOR=ON" install_checkout "examples,test,${1:-}"
  install_models mindcv==0.3.0
}

virtual_toolkit=$PWD/build/editable/virtual_toolkit
has_virtual_gpu() { [[ -f $virtual_toolkit/lib/libvirtual_target.so ]]; }

# on_virtual_gpu COMMAND...: runs it where MindSpore finds a GPU (tests/virtual_gpu/README.md).
on_virtual_gpu() {
  CUDA_HOME=$virtual_toolkit LD_LIBRARY_PATH=$virtual_toolkit/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
    LD_PRELOAD=libvirtual_target.so MS_OPS_TEST_TARGET=GPU "$@"
}

# build_libraries FOLDER [CMAKE ARGS]: the kernel libraries alone, for MS_OPS_TEST_BUILD=FOLDER.
build_libraries() {
  cmake -GNinja -Saot_kernels "-B$1" "-DMS_OPS_OUTPUT=$(realpath -m "$1")" -DMS_OPS_CUDA=OFF "${@:2}"
  cmake --build "$1" ${TARGETS:+--target $TARGETS}
}

# run_readme_example PYTHON: the README's first program, from a folder that has no checkout.
run_readme_example() {
  local program
  program=$(sed -n '/^```py$/,/^```$/{//!p}' "$checkout/README.md")
  (cd / && "$1" -c "$program") | grep Paris
}
