import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=["-g0", "-fno-plt"]
    )
    for path in sorted(Path("pymr").rglob("*.pyx"))
]
directives = {"auto_pickle": False, "binding": False, "cdivision": True, "language_level": 3}

setup(
    ext_modules=cythonize(extensions, build_dir="build", compiler_directives=directives),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
