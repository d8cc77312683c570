"""Times ms_ops beside its rivals. `./build.sh bench --help` says how to run it."""
