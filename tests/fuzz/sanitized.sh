#!/bin/bash
# Builds the extension with AddressSanitizer and UBSan in a copy of the source, and runs there:
#
#   tests/fuzz/sanitized.sh [PYTEST ARGUMENTS]       by default, the tests that reach native code
#   tests/fuzz/sanitized.sh fuzz [FUZZ ARGUMENTS]    python -m tests.fuzz, which needs atheris
#
# It needs Linux and GCC 12 or later. PYTHON names the interpreter, and COPY the copy's folder.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=$("${PYTHON:-.venv/bin/python}" -c 'import sys; print(sys.executable)')
copy=$(realpath -m "${COPY:-.cache/sanitized}")

# Times are kept, so only what has changed is compiled again.
mkdir -p "$copy"
rm -rf "$copy"/{pymr,tests,reports}
tar -c --exclude='*.so' --exclude=__pycache__ --ignore-failed-read \
    pymr tests benchmarks/*.py examples docs setup.py pyproject.toml README.md | tar -xC "$copy"
cd "$copy"
mkdir reports

# The runtime is left unlinked, since the tests and the fuzzer each load their own.
checks="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
coverage="-fsanitize-coverage=trace-pc -include tests/fuzz/coverage.h"
CC="gcc $checks $coverage" LDSHARED="gcc -shared" CFLAGS="-O1 -fwrapv" \
    "$python" setup.py --quiet build_ext --inplace

# Workers inherit all this. Python does not free everything at exit, so leaks are not looked for.
export PYTHONPATH=$copy PYTHONMALLOC=malloc
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1

if [[ ${1:-} == fuzz ]]; then
    runtime=$("$python" -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
    LD_PRELOAD=$runtime exec "$python" -m tests.fuzz "${@:2}"
fi

# Recording a stack for each of Python's allocations would make the tests several times slower.
ASAN_OPTIONS+=:malloc_context_size=0:quarantine_size_mb=16
# Marking each task's large, mostly untouched buffers would too.
export PYMR_TEST_MEMORY=16MB
# A worker that a sanitizer stops is tried again, so a test could pass. Its report cannot be missed.
ASAN_OPTIONS+=:log_path=$copy/reports/asan UBSAN_OPTIONS+=:log_path=$copy/reports/ubsan
(($#)) || set -- tests/shuffle tests/formats tests/jobs tests/fuzz
status=0
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libubsan.so)" \
    "$python" -m pytest --capture=sys "$@" || status=$?
if [[ $(ls reports) ]]; then
    cat reports/* >&2
    exit 1
fi
exit $status
