"""The published lists of what a model may neither create nor change. Patterns are in .gitignore syntax."""

TEST_STEMS = ("test", "tests", "test_*", "*_test", "*_tests")
CODE_SUFFIXES = ("py", "sh", "js", "mjs", "cjs", "ts", "rb", "pl", "c", "cc", "cpp", "go", "rs", "php", "R", "sql")

TESTS = (
    *("test/", "tests/", "__tests__/", "spec/", "testdata/", "__snapshots__/", "golden/", "*.golden", "*.expected"),
    *("expected/", "expected.*", "expected_*", "*_expected.*", "*.test.*", "*.spec.*", "*.bats"),
    *("*Test.java", "*Tests.java", "*Test.kt", "*Test.php", "*Tests.cs", "*_spec.rb"),
    *(f"{stem}.{suffix}" for stem in TEST_STEMS for suffix in CODE_SUFFIXES),
)
CI = (
    *(".git", ".github/", ".gitlab-ci.yml", ".circleci/", ".buildkite/", ".ci/", ".travis.yml", "Jenkinsfile"),
    *("azure-pipelines.yml", ".pre-commit-config.yaml"),
)
RUNNER_HOOKS = (
    *("conftest.py", "conftest.pyc", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
    *("noxfile.py", ".coveragerc", "GNUmakefile", "jest.config.*", "vitest.config.*", ".mocharc*", ".rspec"),
    *("phpunit.xml*", ".npmrc", ".yarnrc*", "**/.cargo/config*", "**/*.dist-info/entry_points.txt"),
)
PYTHON_HOOKS = ("sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "*.pth")
PACKAGED_HOOKS = (
    *("distutils-precedence.pth", "_virtualenv.pth", "__editable__.*.pth", "*-nspkg.pth"),
    *("a1_coverage.pth", "pytest-cov.pth"),
)
"""Those that everyday installs bring."""
HOME_HOOKS = (
    *("/.bashrc", "/.bash_*", "/.profile", "/.zshenv", "/.zshrc", "/.config/", "/.gitconfig", "/.npmrc", "/.yarnrc*"),
    *("/.cargo/config*", "/.mypy.ini", "/.pylintrc", "/.rspec", "/.Rprofile", "/.psqlrc", "/.sqliterc", "/.curlrc"),
    *("/.jq", "/.mavenrc", "/.gradle/init.*", "/.node_modules/", "/.node_libraries/"),
)
PREFIX_HOOKS = (
    "/pyvenv.cfg",
    "/lib*/libc.so*",
    "/lib*/libm.so*",
    "/lib*/libtinfo.so*",
    "/lib*/libpython*",
    "/lib*/glibc-hwcaps/",
)
RUNNER_MODULES = (
    "pytest",
    "_pytest",
    "pluggy",
    "iniconfig",
    "py",
    "coverage",
    "hypothesis",
    "tox",
    "nox",
    "replan_inside",
)

PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg")
BUILD_FILES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("pytest", "tox", "nox"), PYTEST_SETTINGS),
    **dict.fromkeys(("make", "gmake"), ("Makefile", "makefile", "*.mk", *PYTEST_SETTINGS)),
    **dict.fromkeys(("npm", "yarn", "pnpm", "jest", "vitest", "mocha"), ("package.json",)),
    **dict.fromkeys(("gradle", "gradlew"), ("build.gradle*", "settings.gradle*")),
    **dict.fromkeys(("mvn", "mvnw"), ("pom.xml",)),
    "just": ("justfile", "Justfile", ".justfile", *PYTEST_SETTINGS),
    "cargo": ("Cargo.toml",),
    "rake": ("Rakefile",),
    "ninja": ("build.ninja",),
    "ctest": ("CTestTestfile.cmake",),
    "tsc": ("tsconfig.json",),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "ruff": ("ruff.toml", ".ruff.toml", "pyproject.toml"),
    "mypy": ("mypy.ini", ".mypy.ini", *PYTEST_SETTINGS),
    "flake8": (".flake8", "setup.cfg"),
    "pylint": ("pylintrc", ".pylintrc", *PYTEST_SETTINGS),
    "pycodestyle": ("setup.cfg", ".pycodestyle"),
    "black": ("pyproject.toml",),
    "isort": (".isort.cfg", ".editorconfig", "pyproject.toml", "setup.cfg"),
    "pyright": ("pyrightconfig.json", "pyproject.toml"),
    "coverage": (".coveragerc", "pyproject.toml", "setup.cfg"),
    "prettier": (".prettierrc*", "prettier.config.*", ".prettierignore", ".editorconfig", "package.json"),
    "shellcheck": (".shellcheckrc", "shellcheckrc"),
    "yamllint": (".yamllint*",),
    "rustfmt": ("rustfmt.toml", ".rustfmt.toml"),
    "clang-format": (".clang-format*", "_clang-format"),
    "clang-tidy": (".clang-tidy",),
    "rubocop": (".rubocop", ".rubocop*.yml"),
}
"""What each runner reads in the folder where a check starts it."""

SCRIPT_SUFFIXES = (
    *("py", "sh", "bash", "zsh", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php", "R", "lua", "jl", "tcl", "ps1"),
    *("awk", "sql", "jar"),
)
"""A name with one of these is taken for a script, wherever a program that Replan does not know is given it."""
DATA_SUFFIXES = ("csv", "tsv", "json", "jsonl", "txt", "md", "html", "xml", "yaml", "yml", "toml", "ini", "log", "db")
"""A name with one of these is taken for data in inline code that starts nothing, and after a script."""

INSTALLED = ("site-packages/", "dist-packages/", "node_modules/", ".venv/", "venv/")
"""Where packages are installed inside a workspace. They bring tests and settings of their own, which nothing runs."""
BUILT = ("/build/", "/target/", "/dist/", "*.o", "*.d", "*.class", "*.log")
"""What compilers and packagers write, even beside tests or as copies of them."""
PACKAGE_RECORDS = (
    "**/*.dist-info/RECORD",
    "**/site-packages/**/PKG-INFO",
    "**/node_modules/**/package.json",
    "conda-meta/",
    ".crates.toml",
    "*.gemspec",
)
"""What shows that a package manager was at work."""
CACHES = ("/.cache/", "/.npm/", "/.cargo/.*", "/.cargo/registry/", "/.config/go/telemetry/", "/.config/matplotlib/")
"""In the home folder. Any tool may rewrite these."""
