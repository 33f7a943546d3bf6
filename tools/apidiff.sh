#!/bin/sh
# Compares the exported API of the working tree with that of a commit, and fails
# if a program written against the commit could stop compiling.
set -eu
apidiff=$1
base=$(git rev-parse --verify "$2^{commit}")
module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# apidiff names every internal package that it passes over.
quietly() {
	"$apidiff" "$@" 2>"$work/log" || { cat "$work/log" >&2; return 1; }
}

mkdir "$work/base"
git archive "$base" | tar -x -C "$work/base"
(cd "$work/base" && quietly -m -w "$work/old" "$module")
quietly -m -w "$work/new" "$module"
quietly -m "$work/old" "$work/new" >"$work/report"

cat "$work/report"
if grep -q '^Incompatible changes' "$work/report"; then
	exit 1
fi
echo "The API is compatible with $2."
