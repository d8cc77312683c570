"""Scripts behind build.sh."""
