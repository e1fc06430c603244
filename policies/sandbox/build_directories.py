"""What a build makes beside each kind of project file. The keys are globs."""

_GRADLE = ("build", ".gradle", ".kotlin")
_PYTHON = ("build", "dist", ".pytest_cache", ".mypy_cache", ".ruff_cache")

BUILD_DIRECTORIES = {
    "package.json": ("node_modules", "dist", "coverage"),
    "tsconfig.json": ("dist", "build", "out"),
    "next.config.*": (".next",),
    "nuxt.config.*": (".nuxt", ".output"),
    "svelte.config.*": (".svelte-kit",),
    "turbo.json": (".turbo",),
    "pyproject.toml": _PYTHON,
    "setup.py": _PYTHON,
    "uv.lock": (".venv",),  # only for uv: Poetry would leave its own environment for an empty `.venv`
    "tox.ini": (".tox",),
    "noxfile.py": (".nox",),
    "*.py": ("__pycache__",),
    "go.mod": ("bin",),
    "Cargo.toml": ("target",),
    "pom.xml": ("target",),
    "build.sbt": ("target",),
    "build.gradle*": _GRADLE,
    "settings.gradle*": _GRADLE,
    "CMakeLists.txt": ("build",),
    "meson.build": ("build",),
    "*.[cf]sproj": ("bin", "obj"),
    "Gemfile": ("tmp", "coverage"),
    "pubspec.yaml": (".dart_tool", "build"),
    "mix.exs": ("_build", "deps"),
    "Package.swift": (".build",),
    "build.zig": (".zig-cache", "zig-out"),
}
