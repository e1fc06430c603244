from pathlib import Path

import pytest

from policies.errors import BadInput
from policies.formats.markdown import overridden, with_absolute_imports, with_absolute_links, without_navigation

BASE = "# Guide\n\n## Shell\nold\n### Quoting\nold\n\n## Git\nkeep\n### Notes\nkeep"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[a](docs/a.md#top "A") ![b](../b.png)', '[a](/x/y/docs/a.md#top "A") ![b](/x/b.png)'),
        ("[a](<my notes.md>)", "[a](</x/y/my notes.md>)"),
        ("[a]: ./a.md", "[a]: /x/y/a.md"),
        ("[a](https://example.com) [b](#b) [c](/c) [d](mailto:d@example.com) [e](~/e)", None),
        ("`calls[0](arg)`\n```\ncalls[0](arg)\n```\n[^1]: footnote", None),
    ],
)
def test_only_relative_links_outside_code_become_absolute(text, expected):
    assert with_absolute_links(text, Path("/x/y")) == (expected or text)


def test_only_imports_of_real_files_outside_code_become_absolute():
    locate = {"a.md": Path("/x y/a.md"), "b c.md": Path("/b c.md")}.get
    unchanged = " @someone me@a.md @~/a.md ` @a.md `\n```\n@a.md\n```"

    assert with_absolute_imports(rf"@a.md#top @b\ c.md{unchanged}", locate) == rf"@/x\ y/a.md#top @/b\ c.md{unchanged}"


def test_see_also_goes_with_its_subsections_but_not_inside_code():
    text = "```\n## See also\n```\n## See Also\n- a\n### More\n~~~\n# comment\n~~~\n## Next\nb"

    assert without_navigation(text) == "```\n## See also\n```\n## Next\nb"


def test_an_override_replaces_by_heading_and_adds_the_rest():
    (text,) = overridden([BASE], "Intro.\n## shell\nnew\n## Extra\n### Notes\nadded", Path("o"))

    assert text == "# Guide\n\n## shell\nnew\n\n## Git\nkeep\n### Notes\nkeep\n\nIntro.\n## Extra\n### Notes\nadded"


def test_sibling_sources_share_one_override():
    texts = overridden([BASE, "## Other\nkeep"], "# For Codex\n## Git\nnew\n## Extra\nadded", Path("o"))

    assert texts[0].endswith("old\n\n## Git\nnew")
    assert texts[1] == "## Other\nkeep\n\n# For Codex\n## Extra\nadded"


def test_an_ambiguous_heading_fails():
    with pytest.raises(BadInput, match="'## Git' heads 2 sections"):
        overridden([BASE + "\n## Git\nagain"], "## Git\nnew", Path("o"))
