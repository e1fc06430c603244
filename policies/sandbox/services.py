"""The hosts that `@npm` and its like stand for in a list of hosts. The user's mirrors are added at launch."""

SERVICES = {
    "@npm": ("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
    "@pypi": ("pypi.org", "files.pythonhosted.org"),
    # The module proxy sends large downloads on to Google's storage, where anyone can have a bucket. That stays closed.
    "@go": ("proxy.golang.org", "sum.golang.org"),
    "@cargo": ("crates.io", "index.crates.io", "static.crates.io", "static.rust-lang.org"),
    "@maven": (
        *("repo.maven.apache.org", "repo1.maven.org"),
        *("plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org"),
    ),
    "@github": ("github.com", "*.github.com", "*.githubusercontent.com"),
}
